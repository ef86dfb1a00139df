"""LoRA fine-tuning, with TRL and PEFT."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig
from transformers import AutoModelForCausalLM, PreTrainedTokenizerFast
from transformers.trainer_utils import get_last_checkpoint
from trl import SFTConfig, SFTTrainer

from toolsolve.errors import CommandError
from toolsolve.lab.files import write_json
from toolsolve.lab.run_store import open_run_store
from toolsolve.lab.training.examples import (
    TrainingExample,
    hash_examples,
    render_examples,
    write_templates,
)

HAS_GPU = torch.cuda.is_available()
# On a CPU without these instructions, bfloat16 is far slower than float32.
HAS_FAST_BF16 = HAS_GPU or torch.cpu.get_capabilities().get("avx512_bf16", False)


@dataclass(frozen=True)
class TrainingConfig:
    """The field names are stored in `run.json` and `training.json`."""

    base: str
    epochs: float
    max_steps: int | None
    batch_size: int
    learning_rate: float
    rank: int


def train_model(
    examples: Sequence[TrainingExample], config: TrainingConfig, output_directory: Path
) -> str:
    """Write `adapter`, `merged` and `templates` to `output_directory`; return the dialect name."""
    model, tokenizer = _load_model(config.base)
    has_conversations = any(isinstance(example, list) for example in examples)
    chat_format = bool(tokenizer.chat_template) and not has_conversations
    checkpoint_directory = output_directory / "checkpoints"
    with open_run_store(checkpoint_directory) as store:
        last_checkpoint = get_last_checkpoint(checkpoint_directory)
        store.record_metadata(
            has_progress=bool(last_checkpoint), **asdict(config), data=hash_examples(examples)
        )
        settings = write_templates(examples, output_directory / "templates")
        rows = render_examples(examples, settings, chat_format=chat_format)
        trainer = SFTTrainer(
            model,
            _build_sft_config(config, checkpoint_directory),
            train_dataset=Dataset.from_list(rows),
            processing_class=tokenizer,
            peft_config=LoraConfig(
                task_type="CAUSAL_LM",
                target_modules="all-linear",
                r=config.rank,
                lora_alpha=2 * config.rank,
            ),
        )
        trainer.train(resume_from_checkpoint=last_checkpoint)
        trainer.save_model(output_directory / "adapter")
        trainer.model.merge_and_unload().save_pretrained(output_directory / "merged")
        tokenizer.save_pretrained(output_directory / "merged")
        write_json(
            output_directory / "training.json", store.metadata | {"log": trainer.state.log_history}
        )
    return "json" if chat_format else "toolllama"


def _load_model(base: str) -> tuple[Any, Any]:
    try:
        dtype = torch.bfloat16 if HAS_GPU else torch.float32
        model = AutoModelForCausalLM.from_pretrained(base, dtype=dtype)
        # AutoTokenizer would rebuild SmolLM's tokenizer without its digit pre-tokenizer.
        return model, PreTrainedTokenizerFast.from_pretrained(base)
    except (OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise CommandError(f"cannot load --base {base}: {reason}") from None


def _build_sft_config(config: TrainingConfig, checkpoint_directory: Path) -> Any:
    return SFTConfig(
        output_dir=str(checkpoint_directory),
        num_train_epochs=config.epochs,
        max_steps=config.max_steps or -1,
        per_device_train_batch_size=config.batch_size,
        learning_rate=config.learning_rate,
        warmup_steps=0.05,
        completion_only_loss=True,
        # Truncation would remove the completion, which is the only part with a loss.
        max_length=None,
        train_sampling_strategy="group_by_length",
        use_cpu=not HAS_GPU,
        bf16=HAS_FAST_BF16,
        activation_checkpointing=HAS_GPU,
        logging_steps=0.05,
        save_steps=0.1,
        save_total_limit=2,
        report_to="none",
    )
