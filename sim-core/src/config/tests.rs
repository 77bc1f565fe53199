use super::*;

fn load_text(text: &str) -> Result<Config, String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("mine.toml");
    std::fs::write(&path, text).unwrap();
    let prefix = format!("{}/", folder.path().display());
    Config::load(path.to_str().unwrap(), &[]).map_err(|error| error.to_string().replace(&prefix, ""))
}

fn refusal(set: &str) -> String {
    Config::load("gtx480", &[set.into()]).unwrap_err().to_string()
}

#[test]
fn every_preset_survives_a_round_trip() {
    for (name, _) in PRESETS {
        let config = Config::load(name, &[]).unwrap();
        assert_eq!(config.name, *name);
        assert_eq!(load_text(&config.to_toml()), Ok(config));
    }
}

#[test]
fn a_file_overrides_what_it_extends_however_it_was_saved() {
    let config = load_text("\u{feff}extends = 'GTX480'\r\n\r\n[sm]\r\ncount = 8\r\n").unwrap();
    assert_eq!((config.name.as_str(), config.sm.count, config.sm.max_warps), ("mine", 8, 48));
}

#[test]
fn settings_need_no_quotes() {
    let sets = ["memory.size=3GiB", "device.capability=8.0", " sm.count = 2"].map(String::from);
    let config = Config::load("gtx480", &sets).unwrap();
    assert_eq!(config.memory.size, Bytes(3 << 30));
    assert_eq!(config.device.capability, Some(Capability { major: 8, minor: 0 }));
    assert_eq!(config.sm.count, 2);
}

#[test]
fn a_mistyped_key_gets_its_line_and_a_suggestion() {
    let error = load_text("extends = 'gtx480'\n[sm]\ncuont = 8\n").unwrap_err();
    assert_eq!(error, "mine.toml:3: unknown key `sm.cuont`; did you mean `sm.count`?");
    assert!(refusal("l2.siez=1MiB").contains("did you mean `l2.size`?"));
    assert!(Config::load("gtx48", &[]).unwrap_err().message.contains("did you mean `gtx480`?"));
}

#[test]
fn an_impossible_value_gets_its_rule() {
    assert_eq!(refusal("sm.count=0"), "--set sm.count=0: `sm.count` is 0, but must be from 1 to 1024");
    assert!(refusal("clock.core=0").contains("must be from 10MHz to 20GHz"));
    assert!(refusal("sm.count=many").contains("`sm.count`: invalid type"));
    assert!(refusal("sm.count").contains("KEY=VALUE"));
}

#[test]
fn broken_files_are_refused_with_the_cause() {
    assert!(load_text("extends = 'mine.toml'").unwrap_err().contains("loop"));
    assert!(load_text("\n[sm\n").unwrap_err().starts_with("mine.toml:2: "));
    assert!(load_text("[sm]\ncount = 1").unwrap_err().contains("extends"));
    assert!(load_text(&"#\n".repeat(1 << 20)).unwrap_err().contains("1 MiB"));
}

#[test]
fn a_policy_and_its_parameters_are_checked() {
    assert!(refusal("sm.scheduler=two-level").ends_with("no such policy; did you mean two_level?"));
    assert!(refusal("policies.two_level.activ=2").ends_with("did you mean policies.two_level.active?"));
    assert!(refusal("policies.two_level.active=0").ends_with("must be from 1 to 64"));
    assert!(refusal("l1.fetch=48").ends_with("must be 32B, 64B or 128B"));
}

#[test]
fn the_reference_page_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/configuration.md");
    let page = std::fs::read_to_string(path).unwrap();
    let wanted = page.split("\n### ").next().unwrap().to_owned() + &reference();
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &wanted).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == wanted, "run this test with UPDATE_DOCS=1");
}
