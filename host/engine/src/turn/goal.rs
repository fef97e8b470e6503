//! `/goal`.

use cas_api::{Error, GoalAction, GoalInfo, Outcome};

use super::Turn;
use crate::goals;

impl Turn {
    pub(super) async fn goal(&mut self, action: GoalAction) -> Result<Outcome, Error> {
        let (is_shown, is_new) =
            (matches!(action, GoalAction::Show(_)), matches!(action, GoalAction::Add(_)));
        let is_served = self.session.home.serving.is_on;
        let deed = goals::prepare(Ok(&self.parts), &self.session, action).await?;
        let listed = |goal: &GoalInfo| {
            let gates = goal.open_gates().map(|gate| format!("{}\n", goal.question(gate, "/goal")));
            format!("{}\n{}\n{}", goal.headline(), goal.spend(), gates.collect::<String>())
        };
        self.finish(move |desk| {
            let text = match deed(desk)? {
                Outcome::Goal(goal) if is_shown => goal.describe("/goal"),
                Outcome::Goal(goal) if is_new && !is_served => {
                    format!(
                        "{}\n`cas serve`, or `cas goal run {}`, works on it.",
                        goal.headline(),
                        goal.id
                    )
                }
                Outcome::Goal(goal) => goal.headline(),
                Outcome::Goals { goals } if !goals.is_empty() => {
                    goals.iter().map(listed).collect::<Vec<_>>().join("\n")
                }
                _ => "There is no goal. /goal add OBJECTIVE --verify COMMAND starts one.".into(),
            };
            Ok(Outcome::Text { text })
        })
        .await
    }
}
