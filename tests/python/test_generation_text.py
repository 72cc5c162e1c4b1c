"""Text in and out of a generator: tokenizers, chat templates, stop strings and constraints."""

import datetime
import json
import re

import pytest
import samples
import tiny_models as tiny

import omnifer

HELLO = [{"role": "user", "content": "Hello"}]


def reciter(folder, text=tiny.GREETING, byte_level=True):
    tiny.write_tokenizer(tiny.reciter(folder, text), byte_level)
    return omnifer.Generator(folder, device="cpu")


def rendered(folder, template, messages=HELLO, **variables):
    (tiny.reciter(folder) / "chat_template.jinja").write_text(template, encoding="utf-8")
    tokens = omnifer.Generator(folder, device="cpu").chat(messages, variables=variables).prompt_tokens
    return b"".join(bytes([token]) if token < 256 else b"<%d>" % token for token in tokens).decode()


@pytest.mark.parametrize("byte_level", [True, False])
def test_pieces_hold_whole_characters(byte_level, tmp_path):
    generation = reciter(tmp_path, byte_level=byte_level).chat(HELLO)
    assert list(generation) == ["H", "i", ",", " ", "", "", "", "🦀", "!", ""]
    assert generation.tokens == [*tiny.GREETING.encode(), tiny.END]
    assert (generation.text, generation.finish_reason) == (tiny.GREETING, "end")


@pytest.mark.parametrize("byte_level", [True, False])
def test_characters_of_several_tokens_follow_each_other(byte_level, tmp_path):
    text = "é模🦀ж한"
    assert [piece for piece in reciter(tmp_path, text, byte_level).complete("a") if piece] == list(text)


def test_stray_bytes_are_replaced_and_zeros_dropped(tmp_path):
    assert reciter(tmp_path, b"a\xffb\0c\xf0\x9f").complete("x").read() == "a\ufffdbc\ufffd"
    assert reciter(tmp_path).complete("x", max_tokens=6).read() == "Hi, \ufffd"


def test_a_completion_keeps_its_first_space_and_an_answer_drops_it(tmp_path):
    generator = reciter(tmp_path, " yes", byte_level=False)
    assert generator.complete("Oh").read() == " yes"
    assert generator.chat(HELLO).read() == "yes"


def test_encoding_and_decoding(tmp_path):
    generator = reciter(tmp_path)
    assert generator.encode("é<|end|>") == [0xC3, 0xA9, tiny.END]
    assert generator.decode([0xC3, 0xA9, tiny.END]) == "é"
    assert (generator.encode(""), generator.decode([])) == ([], "")
    with pytest.raises(omnifer.InvalidArgumentError, match="no token 999"):
        generator.decode([999])


def test_only_a_plain_prompt_gets_the_tokenizers_first_token_and_none_is_cut(tmp_path):
    first, text = {"SpecialToken": {"id": "<|start|>", "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}
    special = {"<|start|>": {"id": "<|start|>", "ids": [tiny.START], "tokens": ["<|start|>"]}}
    framing = {"type": "TemplateProcessing", "single": [first, text], "pair": [text], "special_tokens": special}
    cutting = {"max_length": 2, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    tiny.amend_json(tiny.reciter(tmp_path) / "tokenizer.json", post_processor=framing, truncation=cutting)
    generator, start, end = omnifer.Generator(tmp_path, device="cpu"), tiny.START, tiny.END
    assert generator.complete("abc").prompt_tokens == [start, *b"abc"]
    assert generator.chat(HELLO).prompt_tokens == [start, *b"user\nHello", end, start, *b"assistant\n"]


@pytest.mark.parametrize(
    ("stop", "pieces", "reason"),
    [
        ("c", ["a", "b", ""], "stop"),
        ("bcd", ["a", "", "", ""], "stop"),
        (["cd", "bcd"], ["a", "", "", ""], "stop"),
        (["bcx", "cd"], ["a", "", "", "b"], "stop"),
        ("bcx", ["a", "", "", "bcd", "", "é", ""], "end"),
        ("é?", ["a", "b", "c", "d", "", "", "é"], "end"),
        ("dé", ["a", "b", "c", "", "", ""], "stop"),
    ],
)
def test_no_part_of_a_stop_string_is_given_out(stop, pieces, reason, tmp_path):
    generation = reciter(tmp_path, "abcdé").complete("x", stop=stop)
    assert (list(generation), generation.finish_reason) == (pieces, reason)


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        ("{{ messages[0]['content'].upper().strip('H') }}{{ eos_token }}{{ bos_token }}", "ELLO<257>"),
        ("  {% if tools is none %}\nno tools\n  {% endif %}\n", "no tools\n"),
        ("{% for m in messages %}{% generation %}{{ m.role }}{%- endgeneration -%} {% break %}{% endfor %}", "user"),
        ("{% set s = namespace(n=1) %}{% for i in [1, 2] %}{% set s.n = s.n + i %}{% endfor %}{{ s.n }}", "4"),
        ("{{ value | tojson }}", '{"z": [1, "<é>"], "a": null}'),
        (
            "{{ value | tojson(ensure_ascii=true, sort_keys=true, separators=(',', ':')) }}",
            r'{"a":null,"z":[1,"<\u00e9>"]}',
        ),
        ("{{ value.z | tojson(indent=1) }}", '[\n 1,\n "<é>"\n]'),
        (
            "{{ strftime_now('%Y') | int >= "
            + str(datetime.datetime.now(datetime.timezone.utc).year)
            + " and 'now' }}",
            "now",
        ),
    ],
)
def test_a_template_writes_what_it_does_in_transformers(template, expected, tmp_path):
    assert rendered(tmp_path, template, value={"z": [1, "<é>"], "a": None}) == expected


def test_a_message_may_hold_more_than_text(tmp_path):
    messages = [{"role": "assistant", "content": None, "tool_calls": [{"name": "add"}]}]
    assert rendered(tmp_path, "{{ messages[0].tool_calls[0].name }}", messages) == "add"


def test_tools_choose_their_own_template(tmp_path):
    named = [{"name": "default", "template": "d"}, {"name": "tool_use", "template": "t"}]
    tiny.write_json(tiny.reciter(tmp_path) / "tokenizer_config.json", chat_template=named)
    generator = omnifer.Generator(tmp_path, device="cpu")
    assert [generator.chat(HELLO, variables=each).prompt_tokens for each in ({}, {"tools": []})] == [[100], [116]]


def growing(step):
    return "{% set s = namespace(x='aa') %}{% for i in range(99999) %}{% set s.x = " + step + " %}{% endfor %}"


def test_a_conversation_that_takes_too_much_memory_spoils_no_shorter_one(tmp_path):
    template = "{{ 'a' | indent(width, true) | length }}"
    for words in ["it needs too much memory"] * 3 + ["for 3 conversations that were no longer"]:
        with pytest.raises(omnifer.InvalidArgumentError, match=words):
            rendered(tmp_path, template, width=10**12)
    assert rendered(tmp_path, template, width=2) == "3"


def test_a_long_conversation_has_the_memory_that_it_needs(tmp_path):
    messages = [{"role": "user", "content": "", "numbers": [0] * 500}] * 2000
    assert rendered(tmp_path, "{{ (messages | tojson | length) // 1000000 }}", messages) == "3"


@pytest.mark.parametrize(
    ("template", "words"),
    [
        ("a\n{% if %}", "syntax error.*template:2"),
        ("{{ raise_exception('roles must alternate') }}", "roles must alternate"),
        ("{% include 'config.json' %}", "not found"),
        ("{% for i in range(99999) %}{% for j in range(99999) %}{% endfor %}{% endfor %}", "runs for too long"),
        ("{% macro again() %}{{ again() }}{% endmacro %}{{ again() }}", "recursion limit"),
        ("{% for i in range(99999) %}{{ 'a' * 9999 }}{% endfor %}", "writes more than"),
        (growing("s.x ~ s.x"), "too much memory"),
        (growing("s.x | replace('a', s.x)"), "too much memory"),
        (growing("[s.x, i | string * 99]"), "too much memory"),
        (growing("[[[[[[[[[[s.x]]]]]]]]]]"), "too much memory|runs for too long"),
        ("{% set s = namespace() %}{% set s.x = s %}{{ s }}", "too much memory|writes more than"),
        ("{% set s = namespace() %}{% set s.x = s %}{{ s | tojson }}", "too much memory"),
        ("{{ 'a' | indent(999999999999, true) }}", "too much memory"),
        ("{{ ((range(99999) | list) * 999999999) | sum }}", "runs for too long"),
    ],
)
def test_a_bad_template_is_an_error(template, words, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(omnifer.InvalidArgumentError, match=f"the chat template: .*({words})"):
        rendered(tmp_path, template)


@pytest.mark.parametrize(
    ("messages", "words"),
    [
        ("Hello", "expected a list such as"),
        ([{"content": "Hello"}], "expected a list such as"),
        ([], "nothing to answer"),
        ([{"role": "user", "content": "\udcff"}], "UTF-8"),
        ([{"role": "user", "content": "a\0"}], "null"),
    ],
)
def test_a_bad_conversation_is_an_error(messages, words, tmp_path):
    with pytest.raises(omnifer.InvalidArgumentError, match=words):
        reciter(tmp_path).chat(messages)


@pytest.mark.parametrize("byte_level", [True, False])
def test_a_constraint_holds_whatever_the_model_wants(byte_level, device, tmp_path):
    tiny.write_tokenizer(tiny.transformer(tmp_path), byte_level)
    generator, pattern = omnifer.Generator(tmp_path, device=device), r"[0-9]{3}-(é|模){2}"
    fields = {"age": {"type": "integer", "minimum": 3, "maximum": 99}, "pet": {"enum": ["cat", "🦀"]}}
    schema = {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}
    for seed in range(5):
        coded = generator.chat(HELLO, regex=pattern, temperature=2, seed=seed)
        filled = generator.chat(HELLO, json_schema=schema, temperature=2, seed=seed)
        assert re.fullmatch(pattern, coded.read())
        person = json.loads(filled.read())
        assert (list(person), 3 <= person["age"] <= 99, person["pet"] in ("cat", "🦀")) == (["age", "pet"], True, True)
        assert coded.finish_reason == filled.finish_reason == "end"


def test_the_model_may_end_only_where_the_constraint_can(tmp_path):
    generator = reciter(tmp_path, "ab")
    assert generator.complete("x", regex="[a-z]+").read() == "ab"
    assert generator.complete("x", regex="abc+", max_tokens=3).read() == "abc"


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"regex": "(a"}, "(?s)the regular expression: .*unclosed group"),
        ({"json_schema": "{"}, "the JSON schema: it is not JSON"),
        ({"json_schema": "[]"}, "the JSON schema: it must be an object"),
        ({"json_schema": {"type": "text"}}, "the JSON schema: .*text"),
        ({"json_schema": {"type": "integer", "minimum": 2, "maximum": 1}}, "the JSON schema: .*minimum"),
        ({"json_schema": {"$ref": "config.json"}}, "the JSON schema"),
    ],
    ids=str,
)
def test_a_bad_constraint_is_an_error_and_others_go_on(settings, words, tmp_path):
    generator = reciter(tmp_path)
    other = generator.chat(HELLO)
    with pytest.raises(omnifer.InvalidArgumentError, match=words):
        generator.chat(HELLO, **settings)
    assert other.read() == tiny.GREETING


WITHOUT_TEXT = """import sys, omnifer
generator = omnifer.Generator(sys.argv[1], device="cpu")
print("omnifer_text" in open("/proc/self/maps").read(), [each.token for each in generator.complete([0], max_tokens=2)])
generator.complete("a")"""


def test_token_ids_work_without_the_text_library(tmp_path):
    assert samples.python(WITHOUT_TEXT, tiny.reciter(tmp_path)).stdout == "False [72, 105]\n"
    done = samples.python(WITHOUT_TEXT, tmp_path, OMNIFER_TEXT_LIBRARY=tmp_path / "absent")
    assert done.stdout == "False [72, 105]\n"
    assert re.search("UnsupportedError: text needs .*absent.*Install Rust's cargo", done.stderr)
    done = samples.python(WITHOUT_TEXT, tmp_path, OMNIFER_TEXT_LIBRARY=omnifer.library_path())
    assert "is not the text library" in done.stderr
