//! Words for tabs, in the form that the host matches titles against.

use cas_sdk::intent::Target;

/// Words that stand for each other in a title, so that "提案" finds "Project Proposal".
const GLOSSARY: &[&[&str]] = &[
    &["proposal", "提案", "方案", "建议书", "企划书", "项目书"],
    &["todo", "待办", "代办"],
    &["task", "任务"],
    &["project", "项目"],
    &["list", "清单", "列表"],
    &["checklist", "清单"],
    &["script", "脚本"],
    &["python", "py"],
    &["report", "报告"],
    &["plan", "计划", "规划"],
    &["note", "笔记"],
    &["email", "邮件"],
    &["letter", "信"],
    &["resume", "简历"],
    &["agenda", "议程"],
    &["minutes", "纪要"],
    &["meeting", "会议"],
    &["shopping", "购物"],
    &["grocery", "购物", "买菜"],
    &["packing", "行李"],
    &["budget", "预算"],
    &["paper", "论文"],
    &["essay", "文章", "作文"],
    &["article", "文章"],
    &["summary", "总结"],
    &["contract", "合同"],
    &["guide", "指南"],
    &["outline", "大纲", "提纲"],
    &["story", "故事"],
    &["test", "测试"],
];

pub fn selected_tab() -> Target {
    Target::default()
}

/// The word as it was typed, in its other number, and in the other language.
pub fn name(word: &str) -> String {
    if word.starts_with('@') {
        return word.replace('"', "").replace(' ', "-");
    }
    let singular = word.strip_suffix('s').filter(|it| it.len() > 2).unwrap_or(word);
    let singular = if singular == "to-do" { "todo" } else { singular };
    let mut all = word.replace([' ', '|'], "-");
    let groups = GLOSSARY.iter().filter(|group| group.contains(&singular) || group.contains(&word));
    for other in groups.flat_map(|group| group.iter()).chain([&singular]) {
        all.extend(["|", other]);
        if other.len() > 2 && other.bytes().all(|byte| byte.is_ascii_lowercase()) {
            all.extend(["|", other, "s"]);
        }
    }
    all
}
