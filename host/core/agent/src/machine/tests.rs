use super::*;

const DEFAULTS: &str = include_str!("../../../../cli/defaults.toml");
const WINDOW_BYTES: usize = 30_000;

/// Stands in for the driver: it stores at once, runs no tool, and gives each reply in turn.
struct Script {
    agent: Agent,
    effects: Vec<Effect>,
    steering: Vec<String>,
}

impl Script {
    fn new() -> Self {
        let (phrases, conversation) = (toml::from_str(DEFAULTS).unwrap(), Conversation::default());
        let agent = Agent::new(conversation, RequestId(1), Arc::new(phrases), 10);
        Self { agent, effects: Vec::new(), steering: Vec::new() }
    }

    fn run(
        &mut self,
        replies: impl IntoIterator<Item = Result<Finish, Error>>,
    ) -> Result<String, Error> {
        let mut replies = replies.into_iter();
        let mut input = Input::Start { lead: String::new(), words: "task".into() };
        loop {
            self.effects.extend(self.agent.step(input));
            input = match self.effects.last().unwrap() {
                Effect::Finish(result) => return result.clone(),
                Effect::Prepare { .. } => {
                    let stored = (1..=self.agent.conversation.steps.len() as u64).collect();
                    let limits = CompactionLimits::new(WINDOW_BYTES, usize::MAX);
                    Input::Prepared { limits, summary: None, stored }
                }
                Effect::Ask(_) => {
                    let has_steering = !self.steering.is_empty();
                    let result = replies.next().unwrap();
                    Input::Replied { text: "said".into(), result, has_steering }
                }
                Effect::RunCalls(calls) => {
                    Input::Results(Vec::from_iter(calls.iter().map(|call| CallResult {
                        id: call.id.clone(),
                        content: "ok".into(),
                        is_error: false,
                        approval: None,
                        images: Vec::new(),
                        changes: Vec::new(),
                    })))
                }
                Effect::Gather => Input::Gathered(News {
                    steering: self.steering.split_off(0),
                    ..News::default()
                }),
                Effect::FindModel(_) => Input::FoundModel("other".into()),
                _ => Input::Summarised(self.effects.iter().find_map(|effect| match effect {
                    Effect::Summarise { input, .. } => {
                        Some(Summary { through: input.through, text: "GIST".into(), words: vec![] })
                    }
                    _ => None,
                })),
            };
        }
    }

    fn last_request(&self) -> &ModelRequest {
        let mut latest = self.effects.iter().rev();
        latest
            .find_map(|it| if let Effect::Ask(request) = it { Some(request) } else { None })
            .unwrap()
    }

    fn count(&self, is_meant: fn(&Effect) -> bool) -> usize {
        self.effects.iter().filter(|effect| is_meant(effect)).count()
    }
}

fn finish(reason: StopReason, parts: Vec<Part>) -> Result<Finish, Error> {
    Ok(Finish { reason, detail: String::new(), usage: None, parts })
}

fn answer() -> Result<Finish, Error> {
    finish(StopReason::End, Vec::new())
}

fn call(arguments: &str) -> Result<Finish, Error> {
    let (id, name) = ("a".into(), "read".into());
    let call = ToolCall { id, name, arguments: arguments.into(), extras: vec![] };
    finish(StopReason::ToolCalls, vec![Part::ToolCall(call)])
}

fn failure(code: Code) -> Result<Finish, Error> {
    Err(Error::failed(code, "no"))
}

#[test]
fn the_task_is_stored_first_and_each_call_gets_its_result_under_an_id_of_its_own() {
    let mut script = Script::new();
    assert_eq!(script.run([call("{}"), call("{}"), answer()]), Ok("said".into()));
    assert!(matches!(script.effects[..2], [Effect::Store(Entry::Said { .. }), Effect::Flush]));
    let parts = script.last_request().messages.iter().flat_map(|it| &it.parts);
    let ids = Vec::from_iter(parts.filter_map(|part| match part {
        Part::ToolCall(call) => Some(&call.id),
        Part::ToolResult(result) => Some(&result.call_id),
        _ => None,
    }));
    assert!(matches!(ids[..], [a, b, c, d] if a == b && c == d && a != c), "{ids:?}");
    assert_eq!(script.agent.usage.rounds, 3);
}

#[test]
fn every_loop_is_bounded() {
    let endless = |code: Code| vec![failure(code); 9];
    for (replies, code, requests) in [
        (vec![call("{}"); 9], Code::NoProgress, 5),
        ((0..20).map(|n| call(&format!("{{\"n\":{n}}}"))).collect(), Code::Rounds, 10),
        (vec![call("{\"torn"); 9], Code::ReplyComplete, 3),
        (endless(Code::MalformedCall), Code::MalformedCall, 4),
        (endless(Code::PluginBusy), Code::PluginBusy, 3),
        (endless(Code::ContextOverflow), Code::ContextOverflow, 2),
        (endless(Code::ModelNotFound), Code::ModelNotFound, 2),
        (endless(Code::BadReasoning), Code::BadReasoning, 1),
    ] {
        let mut script = Script::new();
        let ended = script.run(replies).unwrap_err().code;
        assert_eq!((ended, script.count(|it| matches!(it, Effect::Ask(_)))), (code, requests));
    }
}

#[test]
fn no_call_of_a_reply_that_was_cut_short_is_run() {
    let mut script = Script::new();
    let cut = finish(StopReason::Length, call("{}").unwrap().parts);
    assert!(script.run([cut, answer()]).is_ok());
    assert_eq!(script.count(|it| matches!(it, Effect::RunCalls(_))), 0);
}

#[test]
fn words_sent_during_the_last_reply_get_another_round() {
    let mut script = Script { steering: vec!["also this".into()], ..Script::new() };
    script.run([answer(), answer()]).unwrap();
    assert_eq!(script.last_request().messages[2].parts, [Part::Text("also this".into())]);
}

#[test]
fn a_conversation_that_fills_the_window_goes_on_from_a_summary() {
    let mut script = Script::new();
    let large = call(&format!("{{\"text\":\"{}\"}}", "x".repeat(WINDOW_BYTES / 2)));
    script.run([large.clone(), large, answer()]).unwrap();
    let request = script.last_request();
    assert!(format!("{:?}", request.messages[0]).contains("GIST"));
    assert!(request.text_bytes() < WINDOW_BYTES);
}
