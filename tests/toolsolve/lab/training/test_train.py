import json

import pytest

from tests.support.lab import run_command
from toolsolve.errors import CommandError
from toolsolve.lab.files import write_rows
from toolsolve.lab.training.examples import (
    hash_examples,
    read_examples,
    render_examples,
    write_templates,
)

ROWS = {
    "coa": {"question": "Add 3 and 4.", "chain": "[3 + 4 = y1] The answer is y1."},
    "cot": {"question": "Add 3 and 4.", "reasoning": "3 + 4 = 7. The answer is 7."},
}


@pytest.fixture
def data_path(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLSOLVE_DATA_DIR", str(tmp_path))
    write_rows(tmp_path / "data.jsonl", list(ROWS.values()))
    return tmp_path / "data.jsonl"


class TestPrompts:
    @pytest.fixture
    def settings(self, settings, data_path, tmp_path):
        tuned_settings = write_templates(read_examples([data_path]), tmp_path / "tuned")
        overrides = {"templates_dir": tuned_settings.templates_dir, "dialect": "json"}
        return settings.model_copy(update=overrides)

    async def test_training_and_serving_use_the_same_short_prompt(
        self, service, model, settings, data_path
    ):
        examples = render_examples(read_examples([data_path]), settings, chat_format=True)
        for solver, example in zip(ROWS, examples, strict=True):
            model.script = [example["completion"][0]["content"]]
            assert (await service.solve("Add 3 and 4.", solver=solver))["answer"] == "7"
            assert model.requests[-1]["messages"] == example["prompt"]
            assert [message["role"] for message in example["prompt"]] == ["system", "user"]


async def test_question_file_is_rejected_as_training_data(tmp_path):
    write_rows(tmp_path / "quiz.jsonl", [{"question": "Q?", "answer": "A"}])
    with pytest.raises(CommandError, match="item 1 is not a row that `toolsolve data` writes"):
        await run_command("train", tmp_path / "quiz.jsonl", "--out", tmp_path)


def test_data_digest_matches_existing_checkpoints(data_path):
    assert hash_examples(read_examples([data_path])) == "67a661b1570a"


@pytest.fixture
def tiny_model(tmp_path):
    pytest.importorskip("trl", reason="the train extra is not installed")
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    tokens = ["</s>", *pre_tokenizers.ByteLevel.alphabet()]
    byte_tokenizer = Tokenizer(
        models.BPE({token: token_id for token_id, token in enumerate(tokens)}, [])
    )
    splitters = [pre_tokenizers.Digits(), pre_tokenizers.ByteLevel(add_prefix_space=False)]
    byte_tokenizer.pre_tokenizer = pre_tokenizers.Sequence(splitters)
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=byte_tokenizer, eos_token="</s>")
    tokenizer.save_pretrained(tmp_path / "tiny")
    smollm_config = {"tokenizer_class": "GPT2Tokenizer", "eos_token": "</s>"}
    (tmp_path / "tiny" / "tokenizer_config.json").write_text(json.dumps(smollm_config))
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = LlamaConfig(vocab_size=len(tokens), num_hidden_layers=1, **sizes)
    LlamaForCausalLM(config).save_pretrained(tmp_path / "tiny")
    return tmp_path / "tiny"


async def test_loss_covers_only_completions_and_training_resumes(
    tiny_model, data_path, tmp_path, monkeypatch
):
    from trl import SFTTrainer

    label_counts, compute_loss = set(), SFTTrainer.compute_loss

    def record_label_counts(trainer, model, inputs, *rest, **options):
        label_counts.update(int((labels != -100).sum()) for labels in inputs["labels"])
        return compute_loss(trainer, model, inputs, *rest, **options)

    monkeypatch.setattr(SFTTrainer, "compute_loss", record_label_counts)
    output_directory = tmp_path / "tuned"
    command = (
        "train",
        data_path,
        "--base",
        tiny_model,
        "--out",
        output_directory,
        "--learning-rate",
        0.01,
    )
    await run_command(*command, "--max-steps", 4)
    # One token per byte, plus a leading space and the end-of-text token.
    assert label_counts == {len(ROWS["coa"]["chain"]) + 2, len(ROWS["cot"]["reasoning"]) + 2}
    log = json.loads((output_directory / "training.json").read_text())["log"]
    assert log[3]["loss"] < log[0]["loss"]
    assert (output_directory / "adapter" / "adapter_model.safetensors").exists()
    weights = [
        (directory / "model.safetensors").read_bytes()
        for directory in (tiny_model, output_directory / "merged")
    ]
    assert weights[0] != weights[1]
    assert "Digits" in (output_directory / "merged" / "tokenizer.json").read_text()

    label_counts.clear()
    await run_command(*command, "--max-steps", 4)
    assert not label_counts
    assert (output_directory / "merged" / "model.safetensors").read_bytes() == weights[1]
    with pytest.raises(CommandError, match="was started with max_steps 4"):
        await run_command(*command, "--max-steps", 5)
