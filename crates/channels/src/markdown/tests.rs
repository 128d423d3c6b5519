use proptest::{prelude::*, test_runner::RngSeed};

use super::{Dialect, flatten::flatten};
use crate::{slack::mrkdwn::DIALECT as SLACK, telegram::html::DIALECT as TELEGRAM, whatsapp::DIALECT as WHATSAPP};

fn slack(markdown: &str) -> String {
    SLACK.render(markdown).join("\n=====\n")
}

#[test]
fn inline_marks_become_the_dialect() {
    assert_eq!(
        slack("# Title **here**\n**bold** *it* ~~no~~ `a<b` [site](https://example.com/?a=1&b=2|3)"),
        "*Title here*\n\n*bold* _it_ ~no~ `a&lt;b` <https://example.com/?a=1&amp;b=2%7C3|site>"
    );
}

#[test]
fn lists_and_quotes_keep_their_shape() {
    assert_eq!(
        slack("3. one\n   - [x] inner\n4. two\n\n> said\n> twice\n\nend"),
        "3. one\n    • ☑ inner\n4. two\n\n&gt; said\n&gt; twice\n\nend"
    );
}

#[test]
fn nothing_becomes_a_mention() {
    assert_eq!(slack("<!here> hi"), "&lt;!here&gt; hi");
    assert_eq!(slack("a <@U1> [all](!channel) [x](javascript:alert(1))"), "a &lt;@U1&gt; all x");
    assert_eq!(slack("![](https://example.com/a.png)"), "<https://example.com/a.png|https://example.com/a.png>");
}

#[test]
fn a_narrow_table_is_a_grid_and_a_wide_one_is_records() {
    assert_eq!(slack("| Plan | N |\n|--|--|\n| **Pro** | 12 |"), "```\nPlan  N\n----  --\nPro   12\n```");
    let long = "x".repeat(70);
    assert_eq!(slack(&format!("| A | B |\n|--|--|\n| 1 | {long} |\n| 2 | |")), format!("A: 1\nB: {long}\n\nA: 2"));
}

#[test]
fn a_code_block_that_is_cut_opens_again() {
    let pieces = Dialect { limit: 30, ..SLACK }.render("```\nfirst line\nsecond line\nthird line\n```");
    assert_eq!(pieces, ["```\nfirst line\nsecond line\n```", "```\nthird line\n```"]);
}

#[test]
fn each_platform_has_its_own_marks() {
    let markdown = "**Hi** @ada, <b> at a@b.co: [docs](https://example.com/a) `@x`";
    let html =
        "<b>Hi</b> @\u{200b}ada, &lt;b&gt; at a@b.co: <a href=\"https://example.com/a\">docs</a> <code>@x</code>";
    assert_eq!(TELEGRAM.render(markdown), [html]);
    assert_eq!(WHATSAPP.render(markdown), ["*Hi* @ada, <b> at a@b.co: docs (https://example.com/a) `@x`"]);
}

#[test]
fn a_mail_runs_no_script_and_loads_no_image() {
    let html = super::to_html("<script>a</script>\n\n![chart](https://example.com/a.png) [x](javascript:alert(1))");
    assert_eq!(
        html,
        "<p>&lt;script&gt;a&lt;/script&gt;\n</p>\n<p><a href=\"https://example.com/a.png\">chart</a> x</p>\n"
    );
}

fn markdown() -> impl Strategy<Value = String> {
    let pieces = [
        "**",
        "*",
        "~~",
        "`",
        "\n```\n",
        "\n",
        "\n\n",
        "\n- ",
        "\n> ",
        "\n# ",
        "[",
        "](https://example.com/)",
        "![",
        "<!here>",
        "<",
        "&",
        " ",
        "word ",
        "😀",
        "日本語",
        "\n|a|b|\n|-|-|\n|1|2|\n",
        "|",
        "\n    ",
        "<b\n>",
    ];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..150).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn pieces_fit_and_ping_nobody(markdown in markdown(), limit in 80_usize..300) {
        let pieces = Dialect { limit, ..SLACK }.render(&markdown);
        prop_assert_eq!(pieces.is_empty(), markdown.trim().is_empty());
        for piece in pieces {
            prop_assert!(piece.encode_utf16().count() <= limit && !piece.trim().is_empty(), "{piece:?}");
            prop_assert_eq!(piece.matches('<').count(), piece.matches("<https://example.com/|").count());
            prop_assert_eq!(piece.matches('<').count(), piece.matches('>').count());
        }
    }

    #[test]
    fn every_piece_closes_the_tags_that_it_opens(markdown in markdown(), limit in 120_usize..300) {
        for piece in (Dialect { limit, ..TELEGRAM }).render(&markdown) {
            let mut open = Vec::new();
            for tag in piece.split('<').skip(1).filter_map(|tag| tag.split([' ', '>']).next()) {
                match tag.strip_prefix('/') {
                    Some(name) => prop_assert_eq!(open.pop(), Some(name)),
                    None => open.push(tag),
                }
            }
            prop_assert!(open.is_empty() && piece.encode_utf16().count() <= limit, "{piece:?}");
        }
    }

    #[test]
    fn splitting_loses_no_text(markdown in markdown(), limit in 4_usize..200) {
        let bare = Dialect { wrap: |_, _| Default::default(), escape: |text, _| text.into(), limit };
        let ink = |text: &str| text.split_whitespace().collect::<String>();
        prop_assert_eq!(ink(&bare.render(&markdown).concat()), ink(&flatten(&markdown).text));
    }
}
