"""Download of a model checkpoint, and its one-time conversion to ONNX under `DATA_DIR`."""

import hashlib
import json
import shutil
import sys
from pathlib import Path

from app.catalog.atomic_directories import create_staging_directory, lock_build, publish_directory

CHECKPOINT_FILES = [
    "config.json",
    "model.safetensors",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.txt",
]


def get_model_directory(model: str, data_dir: Path) -> Path:
    """Return the directory of the converted `model`, which changes when local weights do."""
    weights = Path(model, "model.safetensors")
    version = weights.stat().st_mtime_ns if weights.exists() else ""
    return data_dir / "encoders" / hashlib.sha256(f"{model} {version}".encode()).hexdigest()[:32]


def install_model(model: str, data_dir: Path) -> None:
    from app.catalog.encoders.bert import convert_to_onnx

    directory = get_model_directory(model, data_dir)
    with lock_build(directory):
        if directory.exists():
            return
        checkpoint = Path(model) if Path(model).is_dir() else _download_checkpoint(model)
        with create_staging_directory(directory.parent) as staging_directory:
            (staging_directory / "model.onnx").write_bytes(convert_to_onnx(checkpoint))
            shutil.copyfile(checkpoint / "config.json", staging_directory / "config.json")
            _save_tokenizer(checkpoint, staging_directory / "tokenizer.json")
            publish_directory(staging_directory, directory)


def _download_checkpoint(model: str) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    return Path(snapshot_download(model, allow_patterns=CHECKPOINT_FILES))


def _save_tokenizer(checkpoint: Path, path: Path) -> None:
    from tokenizers import BertWordPieceTokenizer

    if (checkpoint / "tokenizer.json").exists():
        shutil.copyfile(checkpoint / "tokenizer.json", path)
    else:  # Older checkpoints have only a vocabulary.
        options = json.loads((checkpoint / "tokenizer_config.json").read_bytes())
        vocabulary = str(checkpoint / "vocab.txt")
        BertWordPieceTokenizer(vocabulary, lowercase=options["do_lower_case"]).save(str(path))


if __name__ == "__main__":
    try:
        install_model(sys.argv[1], Path(sys.argv[2]))
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {error}")
