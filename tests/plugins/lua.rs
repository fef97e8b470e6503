//! Lua scripts.

use std::fs;

use serde_json::json;

use crate::harness::{Cas, Ran, Server, has, model::bash, server::Reply, tmux::Tmux};

const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../plugins/lua/examples");

fn command(name: &str, body: &str) -> String {
    format!("cas.command('{name}', 'For a test', function(args)\n{body}\nend)\n")
}

#[test]
fn the_examples_work() {
    let cas = Cas::new();
    for name in ["standup", "wc", "toc", "todos"] {
        let path = format!("{EXAMPLES}/{name}.lua");
        cas.run(&["plugin", "install", &path]).exits(3).says("read your open tabs");
        cas.run(&["plugin", "install", &path, "--yes"]).ok();
    }
    cas.say("wc").ok().prints("No tab is open.\n");
    cas.put("Tasks", "list", "\u{feff}- [x] ship\r\n- [ ] rest\r\n");
    cas.put("Plan", "document", "\u{feff}# 计划\n```sh\n# TODO no heading\n```\n## C# ##\nend");
    cas.say("wc").ok().prints("Plan: 6 lines, 12 words, 45 characters\n");
    assert_eq!(cas.say("WC all").ok().stdout.lines().count(), 2);
    cas.say("toc.").ok().prints("- 计划\n  - C#\n");
    cas.say("/todos").ok().prints("- Tasks:2: rest\n- Plan:3: TODO no heading\n2 to do.\n");
    cas.say("todos REST").ok().prints("- Tasks:2: rest\n1 to do.\n");
    cas.say("standup").ok().prints("## Done\n- ship (Tasks)\n\n## Next\n- rest (Tasks)\n");
}

#[test]
fn a_script_has_lua_5_1_and_exactly_the_documented_api() {
    let cas = Cas::new();
    let keys = "local function keys(t) local all = {} for k in pairs(t) do all[#all + 1] = k end \
                table.sort(all) return table.concat(all, ' ') end\n";
    cas.script(
        "eval.lua",
        format!(
            "{keys}_G.keys = keys\n{}",
            command("eval", "cas.reply(tostring(assert(loadstring('return ' .. args))()))")
        ),
    );
    cas.put("First", "list", "- a");
    cas.put("Second", "code", "x");
    for (expression, value) in [
        ("_VERSION", "Lua 5.1"),
        (
            "keys(cas)",
            "active ask command create date get http json notify now on reply set setting settings \
             shell status timer tool update workspaces",
        ),
        ("keys(cas.active())", "content id title type"),
        (
            "cas.workspaces()[1].title .. cas.workspaces()[1].type .. cas.active().content",
            "Firstlistx",
        ),
        ("io or os or require or package or debug or dofile or loadfile", "nil"),
        ("('%5.2f|%q'):format(math.pi, 'a')", " 3.14|\"a\""),
        ("coroutine.wrap(function(n) coroutine.yield(n % 5) end)(7)", "2"),
        (
            "select(2, pcall(setmetatable({}, { __call = function() return #cas.workspaces() end })))",
            "2",
        ),
    ] {
        cas.say(&format!("eval {expression}")).ok().prints(&format!("{value}\n"));
    }
    cas.say("eval (function() local function f() return 1 + f() end return f() end)()")
        .exits(1)
        .says("stack overflow");
    cas.say("eval cas.reply({})").exits(1).says("must be a string");
    cas.script("line.lua", command("line", "\nlocal cut = args:sub({})"));
    cas.say("line").exits(1).says("line.lua:3: bad argument");
}

#[test]
fn a_script_that_does_not_load_is_reported_with_its_line_and_harms_no_other() {
    let cas = Cas::new();
    let saved = command("good", "cas.reply('fine ' .. args)").replace('\n', "\r\n");
    cas.script("Good One.LUA", format!("\u{feff}-- cas: just a remark\r\n{saved}"));
    cas.script("a-syntax.lua", "\n\nx = = 1");
    cas.script("b-runtime.lua", format!("{}error('no')", command("half", "")));
    cas.script("c-loop.lua", "while true do end");
    cas.script("d-rights.lua", "\n-- cas: workspace = 'write'");
    cas.script("e-wide.lua", "x=1".encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    cas.script(".hidden.lua", "x = = 1");
    let ran = cas.say("good day").ok().prints("fine day\n");
    let ran =
        ran.says("a-syntax.lua:3: ").says("b-runtime.lua:4: no").says("c-loop.lua was stopped");
    assert!(!ran.says("line 2").says("e-wide.lua:1: it has a NUL byte").stderr.contains("hidden"));
    cas.say("/half").exits(2).says("no command");
    cas.run(&["doctor", "--only", "plugins"]).exits(1);

    cas.plugin("disable cas/lua").ok();
    cas.say("/good").exits(2).says("no command");
}

#[test]
fn a_script_writes_and_asks_only_if_it_declares_that_and_is_granted_it() {
    let server = Server::saying(&["Shorter"]);
    let cas = Cas::with(&server);
    cas.put("Notes", "document", "Long");
    let body = "local tab = cas.active()\npcall(function() cas.update(tab.id, cas.ask(tab.content)) end)\n\
                cas.create('Old', 'document', tab.content)";
    cas.script("brief.lua", command("brief", body));
    cas.say("brief").exits(3).says("its declaration does not allow it");
    cas.script(
        "brief.lua",
        format!("-- cas: workspaces = 'write'\r--CAS: Model = 500\n{}", command("brief", body)),
    );
    cas.say("brief").exits(3).says("cas plugin grant brief.lua");
    assert!(server.asks().is_empty());

    cas.plugin("grant brief.lua").ok();
    cas.say("brief").ok();
    assert_eq!((cas.cat("Notes"), cas.cat("Old")), ("Shorter".into(), "Long".into()));
    assert_eq!(cas.run(&["ws", "history", "Notes", "--json"]).json()[1]["name"], "brief.lua");
    cas.script("other.lua", command("other", "cas.create('New', 'list', '- a')"));
    cas.say("other").exits(3);

    cas.plugin("remove brief").ok();
    assert!(cas.read("home/.cas/plugins/old/1-brief.lua").contains("cas.ask"));
}

#[test]
fn scripts_keep_their_own_globals_and_reload_on_save() {
    let cas = Cas::new();
    let counter = |name: &str, label: &str| {
        command(
            name,
            &format!("n = (n or 0) + 1\nassert(args == '', args)\ncas.reply('{label} ' .. n)"),
        )
    };
    cas.script("a.lua", counter("aa", "a is at"));
    cas.script("b.lua", counter("bb", "b is at"));
    let tmux = Tmux::start(&cas);
    tmux.send("aa")
        .wait("a is at 1")
        .send("aa oops")
        .wait("a.lua:3: oops")
        .send("aa")
        .wait("a is at 3");
    tmux.send("bb").wait("b is at 1");

    cas.script("b.lua", "\nbroken(");
    tmux.wait("b.lua:2:");
    cas.script("b.lua", counter("bb", "new b at"));
    tmux.wait("reloaded b.lua").send("bb").wait("new b at 1").send("aa").wait("a is at 4");
}

#[test]
fn a_command_that_the_model_writes_is_live_after_one_confirmation() {
    let script = |label: &str| {
        let body = format!(
            "cas.reply('{label}: ' .. select(2, cas.workspaces()[1].content:gsub('TODO', '')))"
        );
        command("count", &body)
    };
    let replies = ["found", "total"].map(|label| format!("```lua\n{}```", script(label)));
    let server = Server::saying(&[&replies[0], &replies[1]]);
    let cas = Cas::with(&server);
    cas.put("Notes", "document", "TODO one, TODO two");
    let tmux = Tmux::start(&cas);
    tmux.send("write a cas command that counts TODOs").wait("/install makes it");
    assert!(server.last_ask()["messages"][0]["content"].as_str().unwrap().contains("cas.reply("));
    tmux.send("/install")
        .wait("Install the script count.lua?")
        .wait("read your open tabs")
        .send("n");
    tmux.wait("not approved");
    assert!(!cas.path("home/.cas/plugins/count.lua").exists());
    tmux.send("/install")
        .wait("Type y or n")
        .send("y")
        .wait("installed ")
        .send("count")
        .wait("found: 2");

    tmux.send("/edit say total").wait("version 2");
    tmux.send("/install").wait("Replace the script count.lua?");
    cas.script("count.lua", script("saved meanwhile"));
    tmux.send("y").wait("the earlier script");
    tmux.send("count").wait("total: 2");
    assert_eq!(
        fs::read_to_string(cas.path("home/.cas/plugins/old/1-count.lua")).unwrap(),
        script("saved meanwhile")
    );

    cas.put("Other", "code", "#!/usr/bin/env python3\nprint(1)");
    cas.say("/install").exits(2).says("is python, not lua");
    cas.put("../x.lua", "code", "print(");
    cas.say("/install").exits(1).says("script.lua:1:");
}

/// Each line of the file is a model-written chunk.
#[test]
fn chunks_give_what_the_reference_interpreter_gives() {
    let chunks = include_str!("lua-chunks.txt");
    let evaluate = "local function show(...)
            local shown = {}
            for at = 1, select('#', ...) do
                shown[at] = tostring((select(at, ...))):gsub(': 0x%x+', ''):gsub('%c', string.byte)
            end
            return table.concat(shown, '|')
        end
        local function evaluate(chunks, say)
            for chunk in chunks:gmatch('[^\\n]+') do
                local compiled, failure = loadstring(chunk, '=chunk')
                say(chunk .. ' => ' .. (failure or show(pcall(compiled))) .. '.')
            end
        end\n";
    let cas = Cas::new();
    cas.put("Chunks", "code", chunks);
    cas.script(
        "all.lua",
        format!("{evaluate}{}", command("all", "evaluate(cas.active().content, cas.reply)")),
    );
    cas.write("project/chunks", chunks);
    let mut reference = cas.command("lua5.1");
    reference.args(["-e", &format!("{evaluate}evaluate(io.open('chunks'):read('*a'), print)")]);
    let (theirs, ours) =
        (Ran::from(reference.spawn().unwrap()).ok().stdout, cas.say("all").ok().stdout);
    assert_eq!([theirs.lines().count(), ours.lines().count()], [chunks.lines().count(); 2]);
    theirs.lines().zip(ours.lines()).for_each(|(theirs, ours)| assert_eq!(ours, theirs));
}

#[test]
fn work_that_the_host_does_for_a_script_counts_against_its_deadline() {
    let cas = Cas::new();
    cas.put(
        "Long",
        "document",
        &(0..20_000).map(|line| format!("line {line}\n")).collect::<String>(),
    );
    let body =
        "local id = cas.active().id\nwhile true do pcall(cas.update, id, '... rest unchanged') end";
    cas.script("busy.lua", format!("-- cas: workspaces = 'write'\n{}", command("busy", body)));
    cas.plugin("grant busy").ok();
    cas.say("busy").exits(1).says("10 s of CPU");
}

#[test]
fn a_command_can_remove_the_last_item_of_a_list() {
    let cas = Cas::new();
    let script = "-- cas: workspaces = \"write\"\ncas.command('pop', '', function() cas.update(cas.active().id, '') end)";
    cas.write("project/pop.lua", script);
    cas.plugin("install pop.lua --yes").ok();
    cas.put("Todo", "list", "- last\n");
    cas.say("/pop").ok();
    assert_eq!(cas.cat("Todo"), "");
    cas.say("/undo").ok();
    assert_eq!(cas.cat("Todo"), "- last\n");
}

#[test]
fn json_and_dates_keep_their_meaning() {
    let cas = Cas::new().set("TZ", "EST5EDT,M3.2.0,M11.1.0");
    let body = r#"
        local text = '{"a":[],"b":{},"c":[1,null,2.5,false],"d":null,"e":9007199254740993}'
        assert(cas.json.encode(cas.json.decode(text)) == text)
        local cycle = {}
        cycle.again = cycle
        assert(select(2, pcall(cas.json.encode, cycle)):find('contains itself'))
        assert(not pcall(cas.json.encode, { 1, a = 2 }) and not pcall(cas.json.decode, '{'))
        local date = cas.date(1709251200)
        return table.concat({ date.iso, date.wday, date.yday, cas.json.encode({ 6 / 2 }) }, ' ')"#;
    cas.script("check.lua", command("check", body));
    cas.say("/check").ok().prints("2024-02-29T19:00:00-05:00 5 60 [3]\n");
}

#[test]
fn a_script_adds_a_tool_and_its_handlers_steer_the_agent_in_order() {
    let mut cas = Cas::new();
    let script = r#"
        cas.setting('factor', 'integer', 2, 'What to multiply by')
        cas.tool('scale', 'Multiplies', { type = 'object' }, function(arguments)
          return { product = arguments.n * cas.settings().factor, tabs = #cas.workspaces() }
        end)
        cas.on('tool-call', function(call)
          return { arguments = { n = call.arguments.n + 1 } }
        end, { tools = { 'scale' } })
        cas.on('tool-call', function(call)
          if call.arguments.n == 13 then return { deny = 'unlucky' } end
          assert(call.tool ~= 'bash', 'a slip')
        end)"#;
    cas.write("project/scale.lua", script);
    cas.plugin("install scale.lua --yes").exits(1).says(r#"-- cas: steer = ["tool-call"]"#);
    cas.write("project/scale.lua", format!("-- cas: steer = ['tool-call']{script}"));
    cas.plugin("install scale.lua --yes").ok();
    cas.put("Notes", "document", "text");
    let calls = [json!(["scale", { "n": 20 }]), json!(["scale", { "n": 12 }]), bash("true")];
    let (_, results) = cas.calls("run", &calls);
    has(&results[0], r#"{"product":42,"tabs":1}"#);
    has(&results[1], "unlucky");
    has(&results[2], "scale.lua:11: a slip");
}

#[test]
fn a_script_keeps_state_and_reaches_the_origin_that_it_declares() {
    let server = Server::new(|_| Reply::body("pong").header("etag", "first"));
    let (cas, url) = (Cas::new(), &server.url);
    let origin = Vec::from_iter(url.split('/').take(3)).join("/");
    let body = "local seen = cas.get('seen') or {}
        local response = cas.http{ url = args, headers = { ['x-from'] = 'lua' }, body = '{}' }
        seen[#seen + 1] = response.status .. ' ' .. response.headers.etag .. ' ' .. response.body
        cas.set('seen', seen)
        return table.concat(seen, ', ')";
    let rights = format!("-- cas: state = 1000\n-- cas: http = ['{origin}']\n");
    cas.write("project/ping.lua", rights + &command("ping", body));
    cas.plugin("install ping.lua --yes").ok();
    cas.say(&format!("/ping {url}")).ok().prints("200 first pong\n");
    cas.say(&format!("/ping {url}")).ok().prints("200 first pong, 200 first pong\n");
    assert_eq!(server.requests()[0].headers["x-from"], "lua");
}
