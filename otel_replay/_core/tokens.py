"""A model's token counts, from the names that each provider gives them.

As in the GenAI conventions, `input` includes the cached tokens and `output` the reasoning.
"""

from collections.abc import Mapping

_NAMES = {
    "input": """prompt_tokens input_tokens inputTokens promptTokenCount prompt_eval_count
        prompt_token_count inputTextTokenCount""",
    "output": """completion_tokens output_tokens outputTokens candidatesTokenCount eval_count
        generation_token_count""",
    "cache_read": """cached_tokens cache_read_input_tokens cacheReadInputTokens
        cachedContentTokenCount prompt_cache_hit_tokens""",
    "cache_creation": "cache_creation_input_tokens cacheWriteInputTokens cache_write_tokens",
    "reasoning": "reasoning_tokens thinking_tokens thoughtsTokenCount",
}
_MEANINGS = {name: meaning for meaning, names in _NAMES.items() for name in names.split()}
# What Anthropic, Bedrock and Gemini leave out of their own input and output.
_APART = {
    "cache_read_input_tokens": "input",
    "cache_creation_input_tokens": "input",
    "cacheReadInputTokens": "input",
    "cacheWriteInputTokens": "input",
    "toolUsePromptTokenCount": "input",
    "thoughtsTokenCount": "output",
}


def token_counts(given: Mapping[str, int]) -> dict[str, int]:
    """`given` has the numbers in a reply's usage, at any depth, by their names."""
    counts = {meaning: given[name] for name, meaning in _MEANINGS.items() if name in given}
    if "prompt_tokens" not in given:  # A gateway gives OpenAI's totals beside the others' details.
        for name in _APART.keys() & given.keys():
            counts[_APART[name]] = counts.get(_APART[name], 0) + given[name]
    return {name: count for name, count in counts.items() if count or name in ("input", "output")}
