//! Asks the model a plugin's question.

use std::pin::pin;

use cas_api::{Code, Error, Update};
use cas_ports::{
    MOST_BYTES_PER_TOKEN, Message, ModelAnswer, ModelQuestion, ModelRequest, Provider, Speaker,
    StreamEvent,
};
use tokio::sync::mpsc::unbounded_channel;

use crate::{
    hooks::request::{Purpose, append_context, note_reply, steer_request},
    model::{choice::model_for, providers::InUse, spending},
    trace::ModelSpan,
    turn::Turn,
};

/// Asks the model a plugin's question. The model sees nothing else of the session.
pub async fn ask_for_plugin(turn: &Turn, question: ModelQuestion) -> Result<ModelAnswer, Error> {
    let mut in_use = InUse::of(turn)?;
    let model = model_for(turn, &in_use.source, None).await?;
    let ModelQuestion { system, prompt, max_tokens } = question;
    let messages = vec![Message::text(Speaker::User, prompt)];
    let (tools, max_output_tokens) = (Vec::new(), max_tokens);
    let mut request = ModelRequest { model, system, messages, tools, max_output_tokens };
    let context = steer_request(turn, Purpose::Plugin, &mut request).await?;
    append_context(&mut request, context);
    loop {
        let mut answer =
            generate(turn, &*in_use.provider, Purpose::Plugin, request.clone()).await?;
        let (Err(error), 0) = (&answer.text, answer.streamed_bytes) else { return Ok(answer) };
        match in_use.fail_over(turn, None, error.clone()).await {
            Ok(model) => request.model = model,
            Err(error) => {
                answer.text = Err(error);
                return Ok(answer);
            }
        }
    }
}

/// Gets a whole answer, which the chat does not show, to a request that the hooks have passed.
pub async fn generate(
    turn: &Turn,
    provider: &dyn Provider,
    purpose: Purpose,
    request: ModelRequest,
) -> Result<ModelAnswer, Error> {
    let (model, sent, max_tokens) =
        (request.model.clone(), request.text_bytes(), request.max_output_tokens);
    spending::check_caps(turn, provider, &model)?;
    let (sink, mut stream) = unbounded_channel();
    let span = ModelSpan::start(turn, &request);
    let mut generation =
        pin!(span.context().scope(turn.until_cancelled(provider.generate(request, sink))));
    let (mut text, mut streamed_bytes, mut ended) = (String::new(), 0, None);
    let mut finish = loop {
        let event = tokio::select! {
            biased;
            Some(event) = stream.recv() => event,
            finish = &mut generation, if ended.is_none() => {
                // Handle the events that are still in the channel before ending.
                stream.close();
                ended = Some(finish);
                continue;
            }
            else => break ended.unwrap_or_else(|| Err(Error::cancelled())),
        };
        match event {
            StreamEvent::Text(more) => {
                streamed_bytes += more.len();
                text += &more;
            }
            StreamEvent::Reasoning(more) => streamed_bytes += more.len(),
            StreamEvent::TextWasReasoning => text.clear(),
            StreamEvent::Retry { .. } | StreamEvent::Progress { .. } => {}
        }
        if let Some(max_tokens) =
            max_tokens.filter(|&most| streamed_bytes / MOST_BYTES_PER_TOKEN > most as usize)
        {
            let why = format!("the answer went past its limit of {max_tokens} tokens");
            break Err(Error::failed(Code::Budget, why));
        }
    };
    let reported = finish.as_mut().ok().and_then(|finish| finish.usage.as_mut());
    spending::count(turn, (provider, &model), reported, [sent, streamed_bytes]).await;
    span.end(provider, &text, &finish);
    let usage = finish.as_ref().ok().and_then(|finish| finish.usage);
    usage.iter().for_each(|usage| turn.events.send(Update::Usage(*usage)));
    if let Ok(finish) = &finish {
        note_reply(turn, purpose, (&model, &text), finish, spending::session_cost).await;
    }
    let tokens = usage.map(|usage| u64::from(usage.input) + u64::from(usage.output));
    let text = finish.and_then(|finish| finish.check()).map(|()| text);
    Ok(ModelAnswer { text, tokens, streamed_bytes })
}
