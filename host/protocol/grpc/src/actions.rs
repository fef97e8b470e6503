//! Which method is which action.

/// Calls the macro `$with` with a row for each method that is one action: its name, its request
/// with the fields other than the context, its reply, the outcome that holds that, and the action.
/// The action is both a pattern and an expression, so client and server read one table.
#[macro_export]
macro_rules! actions {
    ($with:ident) => {
        $with! {
            answer(AnswerRequest: question choice reason) -> Nothing in Nothing
                [Action::Answer { question, choice, reason }]
            steer(WordsRequest: words) -> Nothing in Nothing [Action::Steer(words)]
            set_mode(SetModeRequest: agent autonomy) -> Nothing in Nothing
                [Action::SetMode { agent, autonomy }]
            route(PromptRequest: prompt) -> Routing in Route [Action::Route(prompt)]
            prepare(SessionRequest:) -> Nothing in Nothing [Action::Prepare]
            list_sessions(SessionRequest:) -> Sessions in Sessions [Action::ListSessions]
            rename_session(RenameSessionRequest: session title) -> Report in Report
                [Action::RenameSession(session, title)]
            delete_session(DeleteSessionRequest: session) -> Report in Report
                [Action::DeleteSession(session)]
            search(WordsRequest: words) -> Hits in Hits [Action::Search(words)]
            list_commands(SessionRequest:) -> Commands in Commands [Action::ListCommands]
            list_files(SessionRequest:) -> Names in Names [Action::ListFiles]
            list_models(SessionRequest:) -> Names in Names [Action::ListModels]
            list_tabs(ListTabsRequest: all) -> Tabs in Tabs [Action::ListTabs { all }]
            put_tab(PutTabRequest: title kind text) -> TabState in Tab
                [Action::Put { title, kind, text }]
            open_file(OpenFileRequest: path) -> TabState in Tab [Action::OpenFile(path)]
            select_tab(TabRequest: tab) -> Nothing in Nothing
                [Action::Tab { name: tab, action: TabAction::Select }]
            read_tab(ReadTabRequest: tab version) -> TabState in Tab
                [Action::Tab { name: tab, action: TabAction::Read { version } }]
            write_tab(WriteTabRequest: tab base previous continues text writer) -> TabState in Tab
                [Action::Tab {
                    name: tab,
                    action: TabAction::Write(Typing { base, previous, continues, text, writer }),
                }]
            splice_tab(SpliceTabRequest: tab base bytes text note) -> TabState in Tab
                [Action::Tab { name: tab, action: TabAction::Splice { base, bytes, text, note } }]
            restore_tab(RestoreTabRequest: tab version) -> TabState in Tab
                [Action::Tab { name: tab, action: TabAction::Restore(version) }]
            undo_tab(TabRequest: tab) -> TabState in Tab
                [Action::Tab { name: tab, action: TabAction::Undo }]
            redo_tab(TabRequest: tab) -> TabState in Tab
                [Action::Tab { name: tab, action: TabAction::Redo }]
            close_tab(TabRequest: tab) -> Report in Report
                [Action::Tab { name: tab, action: TabAction::Close }]
            reopen_tab(TabRequest: tab) -> TabState in Tab
                [Action::Tab { name: tab, action: TabAction::Reopen }]
            delete_tab(TabRequest: tab) -> Report in Report
                [Action::Tab { name: tab, action: TabAction::Delete }]
            list_versions(TabRequest: tab) -> History in History
                [Action::Tab { name: tab, action: TabAction::History }]
            diff_tab(DiffRequest: tab from to) -> Text in Text
                [Action::Tab { name: tab, action: TabAction::Diff { from, to } }]
            compare_tab(DiffRequest: tab from to) -> Changes in Changes
                [Action::Tab { name: tab, action: TabAction::Compare { from, to } }]
            review_tab(TabRequest: tab) -> Changes in Changes
                [Action::Tab { name: tab, action: TabAction::Review }]
            save_tab(SaveTabRequest: tab file force) -> Report in Report
                [Action::Tab { name: tab, action: TabAction::SaveFile { file, force } }]
            export_tab(ExportTabRequest: tab directory format) -> Report in Report
                [Action::Tab { name: tab, action: TabAction::Export { directory, format } }]
            keep_draft(DraftRequest: draft) -> TabState in Tab [Action::KeepDraft(draft)]
            discard_draft(DraftRequest: draft) -> Report in Report [Action::DiscardDraft(draft)]
            list_goals(ListGoalsRequest: all) -> Goals in Goals [Action::Goal(GoalAction::List { all })]
            show_goal(GoalRequest: goal) -> Goal in Goal [Action::Goal(GoalAction::Show(goal))]
            read_goal_log(GoalRequest: goal) -> Text in Text [Action::Goal(GoalAction::Log(goal))]
            add_goal(AddGoalRequest: goal) -> Goal in Goal [Action::Goal(GoalAction::Add(goal))]
            extend_goal(ExtendGoalRequest: goal item) -> Goal in Goal
                [Action::Goal(GoalAction::Extend(goal, item))]
            edit_goal(EditGoalRequest: goal todo checks) -> Goal in Goal
                [Action::Goal(GoalAction::Edit { goal, todo, checks })]
            answer_gate(AnswerGateRequest: goal gate words) -> Goal in Goal
                [Action::Goal(GoalAction::Answer { goal, gate, words })]
            pause_goal(GoalRequest: goal) -> Goal in Goal [Action::Goal(GoalAction::Pause(goal))]
            resume_goal(GoalRequest: goal) -> Goal in Goal [Action::Goal(GoalAction::Resume(goal))]
            cancel_goal(GoalRequest: goal) -> Goal in Goal [Action::Goal(GoalAction::Cancel(goal))]
        }
    };
}
