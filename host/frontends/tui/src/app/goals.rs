//! Shows goal updates in the chat and the status bar. The `/goal` command manages goals.

use cas_api::{CleanText, GoalInfo, Role};

use super::Workbench;

impl Workbench {
    /// Announces each open gate once, and each goal that ends while this client is watching.
    pub(super) fn on_goals(&mut self, goals: Vec<GoalInfo>) {
        for goal in &goals {
            let before = self.goals.iter().find(|it| it.id == goal.id);
            let was_open =
                |number| before.is_some_and(|it| it.open_gates().any(|gate| gate.number == number));
            for gate in goal.open_gates().filter(|gate| !was_open(gate.number)) {
                let text = format!("{}\n{}", goal.headline(), goal.question(gate, "/goal"));
                self.session.chat.note(Role::Notice, &CleanText::visible(&text));
            }
            if goal.status.has_ended() && before.is_some_and(|it| !it.status.has_ended()) {
                self.session.chat.note(Role::Report, &goal.headline());
            }
        }
        self.goals = goals;
    }
}

/// Returns a short status bar summary of the unfinished goals, if there are any.
pub fn summary(goals: &[GoalInfo]) -> Option<String> {
    let open: Vec<_> = goals.iter().filter(|goal| !goal.status.has_ended()).collect();
    let asks = match open.iter().flat_map(|goal| goal.open_gates()).count() {
        0 => String::new(),
        count => format!(", {count} to answer"),
    };
    match open[..] {
        [] => None,
        [only] => {
            let (done, total) = only.progress();
            Some(format!("{} {} {done}/{total}{asks}", only.id, only.status))
        }
        _ => Some(format!("{} goals{asks}", open.len())),
    }
}
