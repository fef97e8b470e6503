//! The words that the rules know, and the cutting of a clause into them by longest match.

use std::{
    collections::HashMap,
    hash::{BuildHasherDefault, Hasher},
    sync::LazyLock,
};

use super::traditional::simplified;
use crate::message::is_han;

const LONGEST_WORD: usize = 5;

bitflags::bitflags! {
    #[derive(Clone, Copy, Default, PartialEq)]
    pub struct Class: u64 {
        const OPENER = 1;
        /// "Could you", which makes a request of a question.
        const CAN = 1 << 1;
        /// "For me".
        const FAVOUR = 1 << 2;
        const PARTICLE = 1 << 3;
        /// "A little", which softens a request.
        const BRIEFLY = 1 << 4;
        const QUESTION = 1 << 5;
        const NEGATION = 1 << 6;
        const CONDITION = 1 << 7;
        /// With one of these, a clause tells and does not ask.
        const STATEMENT = 1 << 8;
        const PERSON = 1 << 9;
        const PREPOSITION = 1 << 10;
        const SOURCE = 1 << 11;
        const POINTER = 1 << 12;
        const FILLER = 1 << 13;
        const CLASSIFIER = 1 << 14;
        const HISTORY = 1 << 15;
        const ALL = 1 << 16;
        const AND = 1 << 17;
        const QUALITY = 1 << 18;
        const ELSEWHERE = 1 << 19;

        const RUN = 1 << 20;
        const CLOSE = 1 << 21;
        const UNDO = 1 << 22;
        /// An undo only with a word of `HISTORY`.
        const RETURN = 1 << 23;
        const REDO = 1 << 24;
        const COMBINE = 1 << 25;
        const EDIT = 1 << 26;
        /// An edit only if a tab or a part of one is named.
        const ALTER = 1 << 27;
        const WRITE = 1 << 28;
        const PROGRAM = 1 << 29;
        /// A creation only of a noun that names a tab.
        const MAKE = 1 << 30;

        const DOCUMENT = 1 << 31;
        const LIST = 1 << 32;
        const CODE = 1 << 33;
        /// It stands for any tab of its kind.
        const GENERIC = 1 << 34;
        const TAB = 1 << 35;
        const PART = 1 << 36;
        const OTHER = 1 << 37;

        const CREATE = Self::WRITE.bits() | Self::PROGRAM.bits() | Self::MAKE.bits();
        const COMMAND = Self::RUN.bits() | Self::CLOSE.bits() | Self::UNDO.bits() | Self::RETURN.bits()
            | Self::REDO.bits() | Self::COMBINE.bits();
        const VERB = Self::CREATE.bits() | Self::EDIT.bits() | Self::ALTER.bits();
        const NOUN = Self::DOCUMENT.bits() | Self::LIST.bits() | Self::CODE.bits();
    }
}

const WORDS: &[(Class, &str)] = &[
    (
        Class::OPENER,
        "请 请你 请您 麻烦 劳驾 辛苦 烦请 拜托 你 您 那 那么 那就 就 现在 先 再 然后 接着 顺便 直接 赶紧 赶快 快 马上 立即 立刻 好 好的 好了 行 行了 嗯 哦 哎 呃 嘿 你好 您好 还是 也 另外 最后 重新 再次 我想 我想让你 我想请你 想请你 我要你 咱们 稍微 随便 简单 快速 算了 单独 另 另起 亲 喂 顺手 抓紧 尽快 试着 干脆 果断 帮俺 ok please pls",
    ),
    (Class::CAN, "能 能不能 能否 可以 可不可以 可否 方便 是否可以"),
    (
        Class::FAVOUR,
        "请 请你 请您 麻烦 劳驾 烦请 拜托 帮 帮我 帮忙 帮我们 给我 给我们 替我 为我 给俺 唔该",
    ),
    (
        Class::PARTICLE,
        "吧 呗 啊 呀 哈 嘛 啦 哦 喔 咯 喽 哇 谢谢 谢了 多谢 感谢 好吗 好么 行吗 可以吗 好不好 行不行 行不 就行 就好 即可 出来 哟 呐 儿 得了 please",
    ),
    (
        Class::BRIEFLY,
        "一下 一下下 下 一点 一点儿 点 点儿 一些 些 一遍 一次 一把 看看 看下 看一下 试试 试一下 试下 瞅瞅",
    ),
    (
        Class::QUESTION,
        "吗 么 呢 什么 啥 为什么 为啥 为何 怎么 怎样 怎么样 咋 如何 哪 哪个 哪些 哪里 多少 多久 几点 几天 第几 几年 几岁 几号 几时 谁 是不是 要不要 会不会 有没有 该不该 对不对 干嘛 区别 意思",
    ),
    (
        Class::NEGATION,
        "别 不 不要 不对 不用 不必 不想 不能 勿 请勿 甭 没 没有 暂时 千万 无需 不需要",
    ),
    (
        Class::CONDITION,
        "如果 要是 假如 假设 万一 除非 的话 等 等会 等会儿 待会 待会儿 一会儿 回头 改天 明天 稍后 晚点 以后 之后 的时候 说 让我 叫我",
    ),
    (
        Class::STATEMENT,
        "是 很 太 真 挺 好难 有点 比较 非常 已经 总是 老是 一直 不错 不了 不动 不行 过 完 会 才 就是 容易 难 失败 成功 属于 比",
    ),
    (Class::PERSON, "我 我们 他 她 他们 老板 同事 领导 老师 别人 有人"),
    (Class::PREPOSITION, "把 将 给 在 对 为 往 从 向 用 使用 根据 按照 按 参考 基于 依据 针对 喺"),
    (Class::SOURCE, "根据 按照 参考 基于 依据 参照"),
    (
        Class::POINTER,
        "它 这 这个 这支 那个 这几条 这份 那份 这段 那段 这篇 这些 该 此 当前 目前 上面 我的",
    ),
    (
        Class::FILLER,
        "的 把 将 给 里 中 上 这边 再 先 也 就 都 可以 起来 掉 一 个 重新 效果 结果 看 看结果 打开 文件 内容 刚才 刚刚 给我 帮我",
    ),
    (
        Class::CLASSIFIER,
        "个 一个 份 一份 篇 一篇 封 一封 首 一首 段 一段 张 一张 条 一条 则 一则 套 一套 版 一版 支 一支 一",
    ),
    (
        Class::HISTORY,
        "刚才 刚刚 上一个 上个 上一步 上一次 上次 上一版 前一个 之前 以前 原来 原先 原样 原状 旧 版本 修改 改动 更改 变更 操作 编辑 最近",
    ),
    (Class::ALL, "所有 全部 全 都 这些 几个 这几个 两个 这两个 三个 这三个 俩 仨 打开"),
    (Class::AND, "和 跟 与 及 以及 还有 同 、 + &"),
    (
        Class::QUALITY,
        "短 长 简短 简洁 简单 详细 正式 口语 口语化 专业 清楚 清晰 委婉 具体 生动 通俗 快 小 新 新的",
    ),
    (
        Class::ELSEWHERE,
        "话题 说法 问法 角度 回答 解释 模型 心情 微信 好友 鸡腿 主意 电脑 手机 工作 脑子",
    ),
    (Class::RUN, "运行 执行 跑 跑跑 重跑 试跑 试运行 开跑 启动 run"),
    (Class::CLOSE, "关闭 关掉 关上 关 叉掉 close"),
    (
        Class::UNDO,
        "撤销 撤消 撤回 撤 回退 回滚 还原 复原 改回去 改回来 退回去 变回去 undo ctrl+z revert",
    ),
    (Class::RETURN, "恢复 回到 返回 退回 退到 改回 还我 变回 换回 取消"),
    (Class::REDO, "重做 redo"),
    (
        Class::COMBINE,
        "合并 整合 合成 合到 合在 合起来 合为 合二为一 合 并成 并到 并入 汇总 拼成 拼到 拼在 拼起来 融合 揉成 归并 拼 和并 并 合一 merge combine",
    ),
    (
        Class::EDIT,
        "加 添加 增加 加上 加入 新增 追加 补 补充 补上 插入 改 改改 修改 更改 改写 重写 修 修修 修复 修正 纠正 更正 删 删除 删掉 删去 去掉 去除 移除 换 替换 更换 优化 重构 润色 精简 简化 缩短 压缩 扩写 扩充 延长 完善 改进 更新 调整 重命名 改名 勾掉 划掉 打勾 打钩 标记 注释掉 校对 refactor polish 添 添上 去重 清掉 清空 清除 改正 订正 增补 删减 重排 美化 打个勾 修一修 改一改 加一下 fix",
    ),
    (
        Class::ALTER,
        "翻译 转 转换 排 排序 重排 标 移 挪 放 设 设置 设为 提前 推迟 提高 降低 减少 砍 砍掉 拆 拆分 展开 让 使 变 弄 搞 写 整 整理 格式化 合并 加粗 勾 塞 调 统一 突出 处理 保存 记 推 打印 往后推 延 提 套 包 抽 提取 封装 移到 挪到 弄成 支持 扔 丢 填 贴 调换 对调 分",
    ),
    (Class::WRITE, "写 撰写 起草 草拟 拟 拟定 编写 创作 编 手写 帮写 憋 draft write"),
    (Class::PROGRAM, "实现 开发 撸 敲"),
    (
        Class::MAKE,
        "做 制作 制定 生成 创建 新建 建 建立 列 列出 整理 准备 设计 搞 弄 整 来 出 搭 搭建 要 我要 想要 我想要 需要 我需要 我们需要 求 开 新开 起 拉 定 create",
    ),
    (
        Class::DOCUMENT,
        "文档 提案 方案 建议书 企划书 项目书 计划 计划书 策划 策划案 规划 报告 总结 周报 日报 月报 汇报 文章 作文 论文 邮件 信 简历 纪要 议程 通知 公告 声明 合同 协议 指南 手册 教程 说明 说明书 使用说明 规范 制度 稿 稿子 文案 故事 小说 诗 大纲 提纲 笔记 博客 推文 介绍 申请 申请书 请假条 检讨 复盘 致辞 攻略 菜谱 读后感 心得 邀请函 白皮书 启事 解说词 演讲 计划表 行程单 日记 感言 自我介绍 述职 分析 征文 帖子 软文 散文 随笔 贺词 部落格 企划 视频脚本 直播脚本 口播脚本 拍摄脚本 分镜脚本 剧本 readme prd proposal doc email",
    ),
    (
        Class::LIST,
        "清单 列表 单子 名单 书单 歌单 待办 检查单 代办 待办事项 检查表 todo todolist list checklist",
    ),
    (
        Class::CODE,
        "脚本 代码 程序 程式 程式码 函式 批处理 函数 类 算法 爬虫 工具 接口 组件 模块 服务 服务器 游戏 计算器 网页 页面 正则 正则表达式 语句 查询 单元测试 装饰器 插件 应用 网站 小程序 机器人 扩展 网页版 系统 api app 排序 script code demo dockerfile",
    ),
    (Class::GENERIC, "文档 清单 列表 单子 脚本 代码 程序 程式 程式码 doc list script code"),
    (Class::TAB, "标签 标签页 页签 选项卡 工作区 窗口 分页 页面 tab"),
    (
        Class::PART,
        "标题 开头 结尾 引言 前言 摘要 结论 正文 段落 章节 部分 一节 那节 句 句子 行 项 一项 条目 任务 事项 表格 注释 变量 变量名 循环 参数 日志 输出 语气 措辞 错别字 预算 时间表 背景 目录 deadline 章 一章 那一章 时间 intro print import 端口 路径 逻辑 缩进 第一条 那条 这条 bug 报错 错误 异常",
    ),
    // They hold a shorter word of the lists above, and have nothing to do with it.
    (
        Class::OTHER,
        "没用 支出 支付 了 得 到 成 进 入 更 一起 一块 一步 样子 最后 网络 联网 输入 带 名为 叫 叫做 已完成 关于 有关 相关 一块儿 页 那页 分钟 分享 部门 提醒 提交 包括 开会 开始 起床 决定 推荐 记录 记得 登记 并且 并发 关键 关系 开关 加油 加班 参加 更加 加密 加载 加拿大 改革 改变 合适 合作 适合 合理 结合 跑步 跑题 信息 相信 信用 来说 未来 本来 出来 出差 出现 提出 重要 主要 只要 要求 需求 请求 建议 完整 分类 人类 类型 类似 不同 不足 同时 同步 对比 对象 对话 作为 因为 为了 存在 在线 用户 费用 作用 常用 用于 用来 按钮 下载 下周 下午 以下 上传 上线 晚上 网上 重点 地点 节点 要点 热点 通过 过程 过滤 超过 会议 社会 机会 年会 完成 是否 太阳 真实 难度 比赛 比如 比例 等级 等待 说话 小时 银行 旅行 行程 行李 进行 命令行 项目 目标 标准 中文 中国 英文 新闻 新人 新能源 快递 长度 短信 调研 调用 调查 放假 修养 补习 换句话说 性能 功能 智能 可能 能力 技能 识别 分别 特别 级别 告别 请假 邀请 好处 爱好 友好 个人 安全 全局 几乎 将来 方向 自我 其他 成本 生日 先生 优先 优先级 合计 排查 安排 转账 设备 移动 变化 变成",
    ),
];

/// A word is a few bytes, so the standard hasher would spend its time on setting up.
#[derive(Default)]
struct Quick(u64);

impl Hasher for Quick {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes
            .iter()
            .fold(self.0, |hash, &byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    }
}

static LEXICON: LazyLock<HashMap<&str, Class, BuildHasherDefault<Quick>>> = LazyLock::new(|| {
    let mut all = HashMap::<_, Class, _>::default();
    for (class, words) in WORDS {
        words.split(' ').for_each(|word| *all.entry(word).or_default() |= *class);
    }
    all
});

/// A known word, a run of unknown characters, a word in Latin letters, or a quotation.
#[derive(Clone, Copy)]
pub struct Token<'t> {
    /// A known word is in simplified characters here.
    pub text: &'t str,
    pub typed: &'t str,
    pub class: Class,
}

impl<'t> Token<'t> {
    pub fn new(text: &'t str, class: Class) -> Self {
        Self { text, typed: text, class }
    }

    pub fn is(&self, class: Class) -> bool {
        self.class.intersects(class)
    }

    pub fn among(&self, words: &str) -> bool {
        words.split(' ').any(|word| word == self.text)
    }

    pub fn kind(&self) -> Option<&'static str> {
        let kinds = [(Class::DOCUMENT, "document"), (Class::LIST, "list"), (Class::CODE, "code")];
        kinds.into_iter().find_map(|(class, kind)| self.is(class).then_some(kind))
    }
}

pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut rest) = (Vec::<Token>::new(), text.trim_start());
    let (mut unknown_from, simple) = (None, simplified(text));
    while let Some(first) = rest.chars().next() {
        let at = text.len() - rest.len();
        let mut word = None;
        let (length, class) = match first {
            '"' => (rest[1..].find('"').map_or(rest.len(), |end| end + 2), Some(Class::empty())),
            '@' if rest[1..].starts_with('"') => {
                (rest[2..].find('"').map_or(rest.len(), |end| end + 3), Some(Class::empty()))
            }
            '@' => (rest.find(' ').unwrap_or(rest.len()), Some(Class::empty())),
            _ if first.is_ascii_alphanumeric() || first == '-' => {
                let end =
                    rest.find(|c: char| !c.is_ascii_graphic() || c == '"').unwrap_or(rest.len());
                (
                    end,
                    Some(
                        LEXICON
                            .get(&*rest[..end].to_ascii_lowercase())
                            .copied()
                            .unwrap_or_default(),
                    ),
                )
            }
            _ => {
                let ends = rest.char_indices().take(LONGEST_WORD).map(|(at, c)| at + c.len_utf8());
                let known =
                    ends.filter_map(|end| LEXICON.get_key_value(&simple[at..at + end])).last();
                word = known.map(|(word, _)| *word);
                known.map_or((first.len_utf8(), None), |(word, class)| (word.len(), Some(*class)))
            }
        };
        match (class, unknown_from, tokens.last_mut()) {
            (Some(class), ..) => tokens.push(Token {
                text: word.unwrap_or(&rest[..length]),
                typed: &rest[..length],
                class,
            }),
            // An emoji or a tilde says nothing.
            _ if !is_han(first) => {}
            (None, Some(from), Some(last)) => {
                *last = Token::new(&text[from..at + length], last.class)
            }
            _ => tokens.push(Token::new(&rest[..length], Class::empty())),
        }
        unknown_from = (class.is_none() && is_han(first)).then(|| unknown_from.unwrap_or(at));
        rest = rest[length..].trim_start();
    }
    tokens
}
