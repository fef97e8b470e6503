//! Implements `/goal`, and words its replies.

use cas_api::{Error, GoalAction, GoalInfo, Outcome};

use crate::{goals::requests, turn::Turn};

pub async fn goal_command(turn: &Turn, action: GoalAction) -> Result<Outcome, Error> {
    let (is_shown, is_new) =
        (matches!(action, GoalAction::Show(_)), matches!(action, GoalAction::Add(_)));
    let is_served = turn.session.env.is_served;
    let record = requests::prepare(Ok(&turn.services), &turn.session, action).await?;
    let listed = |goal: &GoalInfo| {
        let gates = goal.open_gates().map(|gate| format!("{}\n", goal.question(gate, "/goal")));
        format!("{}\n{}\n{}", goal.headline(), goal.spend(), gates.collect::<String>())
    };
    turn.finish(move |tx| {
        let text = match record(tx)? {
            Outcome::Goal(goal) if is_shown => goal.describe("/goal"),
            Outcome::Goal(goal) if is_new => {
                let mut text = format!("{}\n{}", goal.headline(), goal.terms());
                if goal.checks.is_empty() {
                    text += "\nIt has no check, so it will end in your review.";
                }
                if !is_served {
                    text += &format!("\n`cas serve`, or `cas goal run {}`, works on it.", goal.id);
                }
                text
            }
            Outcome::Goal(goal) => format!("{}\n{}", goal.headline(), goal.why),
            Outcome::Goals { goals } if !goals.is_empty() => {
                goals.iter().map(listed).collect::<Vec<_>>().join("\n")
            }
            _ => "There is no goal. /goal add OBJECTIVE --verify COMMAND starts one.".into(),
        };
        Ok(Outcome::Text { text })
    })
    .await
}
