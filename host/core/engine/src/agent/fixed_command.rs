//! Runs one of a plugin's fixed commands. The user agreed to it at the install, so nobody is asked
//! unless the sandbox is too weak. It is not shown in the chat, and `/undo` takes its changes back.

use cas_api::{Autonomy, Ending, Error, Stream};
use cas_checkpoint::RunningCommand;
use cas_ports::{FixedJob, FixedOutput};
use cas_session::blocking::blocking;
use tokio::sync::mpsc::unbounded_channel;

use crate::agent::{call::RunningCall, checkpoint::with_heartbeat, obstacles::EndedCommand};

impl RunningCall<'_> {
    pub async fn run_fixed(&mut self, job: FixedJob) -> Result<FixedOutput, Error> {
        let (turn, FixedJob { command, mut launch, log_obstacle }) = (self.turn, job);
        let unconfined = turn.confirm_unguarded(&launch, self.call.title.clone()).await?;
        let mut checkpoint = None;
        if let Some(run) = &mut launch.project {
            if self.autonomy()? == Autonomy::Suggest {
                run.writable.clear();
            } else if !run.writable.is_empty() {
                checkpoint = self.begin_checkpoint(run.repository.clone()).await?;
                run.write_log = checkpoint.as_ref().map(RunningCommand::write_log);
            }
        }
        let (permit, (sink, mut stream)) = (launch.permit.clone(), unbounded_channel());
        let _running = turn.session.commands.read().await;
        let running = turn.services.sandbox.run(launch, unconfined, sink, turn.cancel.clone());
        let finished = with_heartbeat(checkpoint.as_ref(), running).await;
        self.end_checkpoint(checkpoint).await;

        let (finished, mut stdout, mut stderr) = (finished?, String::new(), String::new());
        while let Ok((stream, text)) = stream.try_recv() {
            *if stream == Stream::Stdout { &mut stdout } else { &mut stderr } += &text;
        }
        if finished.ending == Ending::Cancelled {
            return Err(Error::cancelled());
        }
        let status = finished.ending.status();
        let (project, phrases) = (self.context.project.clone(), turn.services.phrases.clone());
        blocking(move || {
            let (command, output, finished, permit) = (&*command, &*stderr, &finished, &*permit);
            let (root, shell) = (&*project.root, &*project.shell);
            let ended = EndedCommand {
                command,
                output,
                finished,
                permit,
                had_network: false,
                had_gateway: false,
                root,
                shell,
            };
            ended.restrictions(&phrases).iter().for_each(|obstacle| log_obstacle(obstacle));
            Ok(FixedOutput { stdout, stderr, status })
        })
        .await
    }
}
