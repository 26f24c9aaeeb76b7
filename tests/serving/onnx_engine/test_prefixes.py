import numpy as np

from audition.serving.onnx_engine.prefixes import BLOCK_TOKENS, Prefixes, block_names


def prompt(*blocks):
    return [token for token in blocks for _ in range(BLOCK_TOKENS)]


def kv(tokens):
    return np.array(tokens, np.float32).reshape(1, 1, -1, 1)


def holding(room, *prompts):
    prefixes = Prefixes()
    prefixes.limit(room * BLOCK_TOKENS)
    for blocks in prompts:
        tokens = prompt(*blocks)
        prefixes.keep(block_names(tokens), kv(tokens), np.arange(len(tokens)))
    return prefixes


def known(prefixes, *blocks):
    return [int(block.max()) for block in prefixes.known(block_names(prompt(*blocks)))]


def test_the_longest_shared_beginning_is_found():
    prefixes = holding(9, [1, 2, 3, 4], [1, 2, 9])
    assert known(prefixes, 1, 2, 3, 7, 4) == [1, 2, 3]
    assert known(prefixes, 1, 2, 9, 4) == [1, 2, 9]
    assert known(prefixes, 2, 3) == known(prefixes) == []
    assert len(prefixes.known(block_names(prompt(1, 2)[:-1]))) == 1
    assert prefixes.known(block_names(prompt(1, 2), "another kind")) == []


def test_a_shared_beginning_is_kept_once():
    prefixes = holding(4, [1, 2], [1, 2, 3], [1, 2, 4])
    assert (known(prefixes, 1, 2, 3), known(prefixes, 1, 2, 4)) == ([1, 2, 3], [1, 2, 4])


def test_the_end_of_the_longest_unused_goes_first():
    prefixes = holding(5, [1, 2], [3, 4], [1, 2], [5, 6])
    assert [known(prefixes, n, n + 1) for n in (1, 3, 5)] == [[1, 2], [3], [5, 6]]


def test_a_prompt_over_the_limit_keeps_its_beginning():
    assert known(holding(2, [1, 2, 3]), 1, 2, 3) == [1, 2]
    assert known(holding(0, [1]), 1) == []


def test_a_lower_limit_drops_the_longest_unused_at_once():
    prefixes = holding(9, [1, 2], [3, 4])
    prefixes.limit(3 * BLOCK_TOKENS)
    assert (known(prefixes, 1, 2), known(prefixes, 3, 4)) == ([1], [3, 4])


def test_what_is_kept_is_a_copy():
    prefixes, buffer = holding(9), kv(prompt(1))
    prefixes.keep(block_names(prompt(1)), buffer, np.arange(BLOCK_TOKENS))
    buffer[...] = 0
    assert known(prefixes, 1) == [1]
