//! Finds a guard's claim in prose, however it is capitalised or marked up, and tells a claim from its denial.

use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use sigtag_proto::Components;

/// How far from a claim its denial may stand, in bytes.
const REACH: usize = 80;

/// Only fillers may stand between the two: "no doubt that it is a hotspot" denies nothing.
static DENIED_BEFORE: LazyLock<Regex> = LazyLock::new(|| {
    let denial = r"\b(no|not|never|neither|nor|cannot|without|rules? out|ruled out|rather than|instead of)|n['’]t";
    let filler = "a|an|any|the|it|this|that|there|is|was|be|to|of|for|as|yet|enough|read|write|path|region|evidence|\
                  signs?|proof|claim|conclude|confirm|prove|show|establish|call|say|recommend|advise|suggest|whether";
    let other = r"(\w+ ){1,2}n?or (an? )?";
    let listed = r"\brule[sd]? out (an? )?(\w+ ){1,2}and (an? )?";
    let open = r"\b(avoid|prevent|(check|look|watch) for) (an? )?|\b(check|see|ask) (whether|if) (the |an? )?";
    let chinese = "(不是|并非|没有|排除|不建议)[读写]?";
    let pattern = format!("(({denial}) (({filler}) )*({other})?|{listed}|{open}|{chinese})$");
    Regex::new(&pattern).expect("a valid expression")
});
static DENIED_AFTER: LazyLock<Regex> = LazyLock::new(|| {
    let verdict = "(ruled out|excluded|unproven|unlikely|\
                   not (shown|seen|proven|supported|established|confirmed|claimed|advised))";
    let pattern = format!(r"^\w* ((is|are|was|were|can be) {verdict}|cannot be (claimed|concluded|confirmed|shown))");
    Regex::new(&pattern).expect("a valid expression")
});

/// Lower case, one space between words, and none of the marks that only change how text looks.
pub(super) fn plain(text: &str) -> String {
    let letters = text.chars().filter_map(|letter| match letter {
        '*' | '`' | '"' | '~' | '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => None,
        '_' | '-' | '\u{2010}'..='\u{2011}' => Some(' '),
        // Full-width forms, which Chinese input methods give.
        '\u{ff01}'..='\u{ff5e}' => char::from_u32(u32::from(letter) - 0xfee0),
        other => Some(other),
    });
    letters.collect::<String>().to_lowercase().split_whitespace().join(" ")
}

/// The first words of `text`, which is plain, that make the claim.
pub(super) fn asserted<'t>(claim: &Regex, text: &'t str, components: &Components) -> Option<&'t str> {
    let is_component = |word: &str| components.servers().any(|component| component.as_str() == word);
    let is_asserted = |found: &regex::Match| {
        let before = &text[text.floor_char_boundary(found.start().saturating_sub(REACH))..found.start()];
        // A component's name may stand wherever a filler may, so one takes its place.
        let before = before.split(' ').map(|word| if is_component(word) { "any" } else { word }).join(" ");
        !DENIED_BEFORE.is_match(&before) && !DENIED_AFTER.is_match(&text[found.end()..])
    };
    claim.find_iter(text).find(is_asserted).map(|found| found.as_str())
}
