import { binary, list, oneOf, option, pairs, text, u32, u64 } from "../internal/lower";
import type { Event, Extension, Finish, Model, ReplyPart, Usage } from "./types";
import { STOP_REASONS } from "./types";

export function finish(given: Finish) {
  return {
    reason: oneOf(given.reason, STOP_REASONS, "`reason`"),
    detail: text(given.detail ?? "", "`detail`"),
    usage: option(given.usage, "`usage`", usage),
    parts: list(given.parts, "`parts`", (part) => ({ tag: part.tag, val: partValue(part) })),
    extras: pairs(given.extras, "`extras`"),
  };
}

export function model(given: Model) {
  return {
    id: text(given.id, "`id`"),
    context: option(given.context, "`context`", u32),
    abilities: list(given.abilities ?? [], "`abilities`", text),
    extras: pairs(given.extras, "`extras`"),
  };
}

export function event(given: Event) {
  return { tag: given.tag, val: eventValue(given) };
}

function usage(given: Usage) {
  return {
    input: u32(given.input, "`input`"),
    output: u32(given.output, "`output`"),
    cacheRead: u32(given.cacheRead ?? 0, "`cacheRead`"),
    cacheWrite: u32(given.cacheWrite ?? 0, "`cacheWrite`"),
    context: option(given.context, "`context`", u32),
    extras: pairs(given.extras, "`extras`"),
  };
}

function partValue({ tag, val }: ReplyPart): unknown {
  switch (tag) {
    case "text":
      return text(val, "a text part");
    case "image":
      return { mediaType: text(val.mediaType, "`mediaType`"), data: binary(val.data, "`data`") };
    case "reasoning":
      return { text: text(val.text, "`text`"), opaque: option(val.opaque, "`opaque`", text) };
    case "tool-call":
      return {
        id: text(val.id, "`id`"),
        name: text(val.name, "`name`"),
        arguments: text(val.arguments, "`arguments`"),
        extras: pairs(val.extras, "`extras`"),
      };
    case "extension":
      return extension(val);
    default:
      throw new TypeError(`no part of a reply has the tag ${String(tag)}`);
  }
}

function eventValue(given: Event): unknown {
  const { tag } = given;
  switch (tag) {
    case "text":
    case "reasoning":
      return text(given.val, "an event's text");
    case "text-was-reasoning":
      return undefined;
    case "retry":
      return {
        cause: text(given.val.cause, "`cause`"),
        delayMs: u32(given.val.delayMs, "`delayMs`"),
      };
    case "progress":
      return {
        status: text(given.val.status, "`status`"),
        done: u64(given.val.done, "`done`"),
        total: u64(given.val.total, "`total`"),
      };
    case "extension":
      return extension(given.val);
    default:
      throw new TypeError(`no event has the tag ${String(tag)}`);
  }
}

function extension(given: Extension) {
  return { name: text(given.name, "`name`"), data: text(given.data, "`data`") };
}
