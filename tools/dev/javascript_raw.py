"""Generates JavaScript's raw layer from omnifer.h: its types and signatures, and the Node addon's wrappers."""

from collections.abc import Iterator
from dataclasses import dataclass

from dev import header
from dev.header import Declaration
from dev.shell import Failure, version

NOTE = "// Generated from omnifer.h by `./dev format javascript`.\n"
# Each form in which something crosses, and its type in TypeScript. An address is a number.
TYPES = {
    "void": "void",
    "int": "number",
    "size": "number",
    "long": "number | bigint",
    "double": "number",
    "text": "string",
    "address": "number",
    "handle": "number",  # owned by the addon until it is released
    "memory": "number | ArrayBufferView",
    "bytes": "Uint8Array",
    "sizes": "readonly number[]",
    "report": "string",  # an omf_text, which is released
}
PLAIN = {"void": "void", "int": "int", "size_t": "size", "int64_t": "long", "uint64_t": "long", "double": "double"}
# A pointer and the count after it are one argument.
COUNTED = {"bytes": "bytes", "shape": "sizes"}


@dataclass(frozen=True)
class Part:
    name: str
    form: str
    c_type: str


@dataclass(frozen=True)
class Function:
    name: str
    parameters: list[Part]
    result: Part  # What `out` is given, if the function can fail.
    can_fail: bool
    blocks: bool


def _c_type(parsed: str) -> str:
    *layers, base = parsed.split(".")
    return ("const " if "q(const)" in layers else "") + base + "*" * layers.count("p")


def _part(name: str, parsed: str) -> Part:
    api, c_type = header.plain(), _c_type(parsed)
    base = parsed.rpartition(".")[2]
    if c_type in PLAIN or c_type in (each.name for each in api.enumerations):
        return Part(name, PLAIN.get(c_type, "int"), c_type)
    if c_type == "const char*":
        return Part(name, "text", c_type)
    if base != "omf_error" and f"{base}_release" in header.function_names():
        return Part(name, "report" if (name, base) == ("out", "omf_text") else "handle", c_type)
    if "*" in c_type or base.endswith("_callback"):
        return Part(name, "memory" if name == "data" else "address", c_type)
    raise Failure(f"JavaScript's generator does not know the type {c_type}")


def _parameters(declared: list[Declaration]) -> Iterator[Part]:
    rest = iter(declared)
    for each in rest:
        if each.name in COUNTED and each["type"].startswith("p."):
            next(rest)
            yield Part(each.name, COUNTED[each.name], _c_type(each["type"]))
        else:
            yield _part(each.name, each["type"])


def _function(declared: Declaration) -> Function:
    parts, result = declared.parts, _part("result", declared.result)
    can_fail = result.c_type == "omf_error*" and declared.name != "omf_error_create"
    if can_fail and parts and parts[-1].name == "out":
        parts, result = parts[:-1], _part("out", parts[-1]["type"].removeprefix("p."))
    elif can_fail:
        result = Part("result", "void", "void")
    elif f"{declared.name}_size" in header.function_names():  # The text may hold zeros.
        result = Part("result", "address", result.c_type)
    return Function(
        declared.name, list(_parameters(parts)), result, can_fail, "feature_blocking" in declared.attributes
    )


def _functions() -> list[Function]:
    return [_function(each) for each in header.plain().functions]


def _method(function: Function) -> str:
    parameters = ", ".join(f"{each.name}: {TYPES[each.form]}" for each in function.parameters)
    return f"  {function.name}({parameters}): {TYPES[function.result.form].split()[0]};"


def _signature(function: Function) -> str:
    forms = ", ".join(f'"{each.form}"' for each in (function.result, *function.parameters))
    return f"  {function.name}: [{str(function.can_fail).lower()}, {forms}],"


def _enumeration(enumeration: Declaration) -> str:
    items = "".join(f"  {item.name.removeprefix('OMF_')}: {item['enumvalue']},\n" for item in enumeration.parts)
    return f"export const {enumeration.name} = {{\n{items}}} as const;"


def typescript() -> str:
    api, functions = header.plain(), _functions()
    sections = [
        [f'export const VERSION = "{version()}";'],
        [f"export const {constant.name} = {constant['value']};" for constant in api.constants],
        [_enumeration(enumeration) for enumeration in api.enumerations],
        ["export interface Raw {", *map(_method, functions), "}"],
        ["export type Blocking =", *(f'  | "{function.name}"' for function in functions if function.blocks)],
        ["export type Form =", *(f'  | "{form}"' for form in TYPES)],
        [
            "export const SIGNATURES: Record<keyof Raw, [canFail: boolean, result: Form, ...parameters: Form[]]> = {",
            *map(_signature, functions),
            "};",
        ],
    ]
    return "\n".join([NOTE, *("\n".join(lines) + "\n" for lines in sections)])


def _wrapper(function: Function) -> str:
    """It reads the arguments, and gives a closure that any thread may call."""
    releases = function.name.endswith("_release") and function.parameters[0].form == "handle"
    captures, passed = [], []
    for index, part in enumerate(function.parameters):
        reader = {"int": "number", "size": "number", "long": "number", "double": "number"}.get(part.form, part.form)
        typed = "" if part.form in ("text", "bytes", "sizes", "memory") else f"<{part.c_type}>"
        captures.append(f"{part.name} = given.{'surrender' if releases else reader}{typed}({index})")
        counted = f"{part.name}.data(), {part.name}.size()"
        passed.append({"text": f"{part.name}.c_str()", "bytes": counted, "sizes": counted}.get(part.form, part.name))
    result = function.result
    call = f"api.{function.name}({', '.join(passed + ['&out'] * (result.name == 'out'))})"
    value = "out" if result.name == "out" else call
    if result.form == "handle":
        value = f"owned(out, api.{result.c_type.rstrip('*')}_release)"
    elif result.form == "address":
        value = f"address_of({value})"
    if result.name == "out":
        body = f"{result.c_type} out{{}}; omf_error* error = {call}; return error ? failure(error) : result({value});"
    elif function.can_fail:
        body = f"return failure({call});"
    else:
        body = f"{call}; return Result();" if result.form == "void" else f"return result({value});"
    head = f"OMF_FUNCTION({function.name}, {str(function.blocks).lower()},"
    return f"{head} ([{', '.join(captures)}] {{ {body} }}))\n"


def addon() -> str:
    return NOTE + "".join(map(_wrapper, _functions()))
