//! Describes the engine's spans by the conventions for generative AI.

use std::time::{SystemTime, UNIX_EPOCH};

use cas_ports::{Message, Operation, Part, Span, Speaker, StopReason};
use cas_text::{credentials::mask, excerpt};
use opentelemetry_proto::tonic::trace::v1 as otlp;
use otlp::{span::SpanKind, status::StatusCode};
use serde_json::{Value, json};

use crate::attributes::attributes;

/// The most bytes of one text. Collectors refuse large requests.
const TEXT_BYTES: usize = 16 << 10;
/// How many of a request's latest messages are kept. The earlier ones are in earlier spans.
const MOST_MESSAGES: usize = 20;

pub fn nanos(time: SystemTime) -> u64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos() as u64
}

fn text(whole: &str) -> String {
    excerpt(&mask(whole), TEXT_BYTES, "…")
}

fn parts(all: &[Part]) -> Vec<Value> {
    let part = |part: &Part| match part {
        Part::Text(own) if !own.is_empty() => Some(json!({ "type": "text", "content": text(own) })),
        Part::ToolCall(call) => Some(
            json!({ "type": "tool_call", "id": call.id, "name": call.name, "arguments": text(&call.arguments) }),
        ),
        Part::ToolResult(result) => Some(
            json!({ "type": "tool_call_response", "id": result.call_id, "response": text(&result.content) }),
        ),
        Part::Text(_) | Part::Image(_) | Part::Reasoning(_) => None,
    };
    all.iter().filter_map(part).collect()
}

fn message(message: &Message) -> Value {
    let role = match message.speaker {
        Speaker::Assistant => "assistant",
        Speaker::User if matches!(message.parts.first(), Some(Part::ToolResult(_))) => "tool",
        Speaker::User => "user",
    };
    json!({ "role": role, "parts": parts(&message.parts) })
}

fn finish_reason(reason: StopReason) -> &'static str {
    match reason {
        StopReason::End => "stop",
        StopReason::ToolCalls => "tool_call",
        StopReason::Length => "length",
        StopReason::Refusal => "content_filter",
        StopReason::Other => "error",
    }
}

/// Returns the operation's name, what it acts on, its kind and its own attributes.
fn describe(operation: Operation) -> (&'static str, String, SpanKind, Value) {
    match operation {
        Operation::Agent { name } => {
            let own = json!({ "gen_ai.provider.name": "cas", "gen_ai.agent.name": name });
            ("invoke_agent", name, SpanKind::Internal, own)
        }
        Operation::Tool { name, call, contents } => {
            let own = json!({
                "gen_ai.tool.name": name,
                "gen_ai.tool.type": "function",
                "gen_ai.tool.call.id": call,
                "gen_ai.tool.call.arguments": contents.as_ref().map(|it| text(&it.0)),
                "gen_ai.tool.call.result": contents.as_ref().map(|it| text(&it.1)),
            });
            ("execute_tool", name, SpanKind::Internal, own)
        }
        Operation::Model { provider, model, usage, reason, contents } => {
            let reason = reason.map(finish_reason);
            // These are JSON strings, since not every backend keeps structured attributes of spans.
            let [system, input, output] = contents.map_or_else(Default::default, |(request, reply)| {
                let latest = &request.messages[request.messages.len().saturating_sub(MOST_MESSAGES)..];
                let output = json!({ "role": "assistant", "parts": parts(&reply), "finish_reason": reason.unwrap_or("error") });
                [parts(&[Part::Text(request.system.clone())]), latest.iter().map(message).collect(), vec![output]]
                    .map(|list| Some(Value::from(list).to_string()))
            });
            let own = json!({
                "gen_ai.provider.name": provider,
                "gen_ai.request.model": model,
                "gen_ai.response.finish_reasons": reason.map(|it| [it]),
                "gen_ai.usage.input_tokens": usage.map(|it| it.input),
                "gen_ai.usage.output_tokens": usage.map(|it| it.output),
                "gen_ai.usage.cache_read.input_tokens": usage.map(|it| it.cache_read),
                "gen_ai.usage.cache_creation.input_tokens": usage.map(|it| it.cache_write),
                "cas.usage.usd": usage.and_then(|it| it.usd),
                "gen_ai.system_instructions": system,
                "gen_ai.input.messages": input,
                "gen_ai.output.messages": output,
            });
            ("chat", model, SpanKind::Client, own)
        }
    }
}

pub fn encode(Span { id, parent, session, start, duration, error, operation }: Span) -> otlp::Span {
    let (verb, object, kind, own) = describe(operation);
    // An error's message may quote the user's text, so only its code is sent.
    let status = error
        .as_ref()
        .map(|_| otlp::Status { code: StatusCode::Error.into(), ..Default::default() });
    let common = json!({ "gen_ai.operation.name": verb, "gen_ai.conversation.id": session, "error.type": error });
    otlp::Span {
        trace_id: id.trace.to_be_bytes().into(),
        span_id: id.span.to_be_bytes().into(),
        parent_span_id: parent.map(|it| it.to_be_bytes().into()).unwrap_or_default(),
        name: format!("{verb} {object}"),
        kind: kind.into(),
        start_time_unix_nano: nanos(start),
        end_time_unix_nano: nanos(start + duration),
        attributes: [attributes(common), attributes(own)].concat(),
        status,
        ..Default::default()
    }
}
