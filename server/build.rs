//! Compiles the web UIs to WASM and lays them out, compressed, for the binary to embed.
//!
//! Without the wasm target, or with `DOORBUSTER_UI=off`, the server is built without them.
//! `DOORBUSTER_UI=quick` is for working on them: it builds in seconds what is many times the size.

use std::{
    env,
    fmt::Write as _,
    fs,
    hash::{DefaultHasher, Hash, Hasher},
    io::Write as _,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

const WASM: &str = "wasm32-unknown-unknown";
/// Each UI's folder in the workspace.
const UIS: [&str; 2] = ["admin-ui", "storefront"];

fn main() -> Result<()> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for path in ["../migrations", "../ui-kit", "../openapi/src", "../Cargo.lock"] {
        println!("cargo::rerun-if-changed={path}");
    }
    println!("cargo::rerun-if-env-changed=DOORBUSTER_UI");

    let mut table = String::new();
    let mode = env::var("DOORBUSTER_UI").unwrap_or_default();
    if mode != "off" && has_wasm_target()? {
        let (profile, effort) = if mode == "quick" { ("wasm-quick", 0) } else { ("wasm", 11) };
        let compiled = compile(&out, profile)?;
        for ui in UIS {
            println!("cargo::rerun-if-changed=../{ui}");
            let files = bundle(ui, &compiled, &out.join(ui))?;
            let assets = format!("/assets/{:016x}", hash(&files)?);
            let index = out.join(ui).join("index.html");
            fs::write(&index, fs::read_to_string(&index)?.replace("{assets}", &assets))?;
            for file in files {
                let name = file.file_name().context("a file has a name")?.to_string_lossy();
                compress(&file, effort)?;
                let [plain, gzip, brotli] = ["", ".gz", ".br"].map(|ending| format!("{}{ending}", file.display()));
                writeln!(
                    table,
                    "Asset {{ ui: {ui:?}, path: \"{assets}/{name}\", plain: include_bytes!({plain:?}), \
                     gzip: include_bytes!({gzip:?}), brotli: include_bytes!({brotli:?}) }},"
                )?;
            }
        }
    }
    Ok(fs::write(out.join("ui_assets.rs"), format!("&[{table}]"))?)
}

fn has_wasm_target() -> Result<bool> {
    let printed = Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", WASM]).output()?;
    let folder = PathBuf::from(String::from_utf8(printed.stdout)?.trim());
    if !folder.exists() {
        // A path that is missing makes cargo run this again next time, when the target may be there.
        println!("cargo::rerun-if-changed={}", folder.display());
        println!("cargo::warning=building without the web UI; `rustup target add {WASM}` adds it");
    }
    Ok(folder.exists())
}

/// Gives the folder with the `.wasm` files.
fn compile(out: &Path, profile: &str) -> Result<PathBuf> {
    // Apart from the outer build, whose lock is held, and shared by all of its profiles.
    // OUT_DIR is somewhere below `target/PROFILE/build`; how deep is cargo's own affair.
    let target = out.ancestors().skip_while(|folder| !folder.ends_with("build")).nth(2);
    let target = target.context("OUT_DIR is inside the target folder")?.join("ui");
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--locked", "--profile", profile, "--target", WASM, "--target-dir"]).arg(&target);
    for folder in UIS {
        cargo.args(["--package", &format!("doorbuster-{folder}")]);
    }
    // These are meant for the outer build: its native flags, and clippy.
    for variable in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER"] {
        cargo.env_remove(variable);
    }
    ensure!(cargo.status()?.success(), "the web UI did not compile");
    Ok(target.join(WASM).join(profile))
}

/// Puts a UI's module, its JavaScript glue and its static files in `into`, and lists them.
fn bundle(folder: &str, compiled: &Path, into: &Path) -> Result<Vec<PathBuf>> {
    if into.exists() {
        fs::remove_dir_all(into)?;
    }
    let mut bound = wasm_bindgen_cli_support::Bindgen::new()
        .input_path(compiled.join(format!("doorbuster-{folder}.wasm")))
        .out_name("app")
        .web(true)?
        .omit_default_module_path(false)
        .remove_name_section(true)
        .remove_producers_section(true)
        .generate_output()?;
    // Hundreds of imports have a hash in their name, in both files, and hashes do not compress.
    let mut glue = bound.js().to_owned();
    for (number, import) in bound.wasm_mut().imports.iter_mut().enumerate() {
        let key = format!("{}:", import.name);
        ensure!(glue.matches(&key).count() == 1, "the glue does not define {} once", import.name);
        import.name = format!("i{number}");
        glue = glue.replace(&key, &format!("{}:", import.name));
    }
    bound.emit(into)?;
    fs::write(into.join("app.js"), glue)?;
    for source in ["ui-kit", folder] {
        for file in fs::read_dir(format!("../{source}/assets"))? {
            let file = file?;
            fs::copy(file.path(), into.join(file.file_name()))?;
        }
    }
    let mut files = fs::read_dir(into)?.map(|file| Ok(file?.path())).collect::<Result<Vec<_>>>()?;
    files.sort();
    Ok(files.into_iter().filter(|file| file.is_file()).collect())
}

/// One hash names the folder of all of a UI's files, so that they can refer to each other by plain names.
fn hash(files: &[PathBuf]) -> Result<u64> {
    let mut hasher = DefaultHasher::new();
    for file in files {
        (file.file_name(), fs::read(file)?).hash(&mut hasher);
    }
    Ok(hasher.finish())
}

/// `effort` is Brotli's quality, from 0 to 11.
fn compress(file: &Path, effort: u8) -> Result<()> {
    let plain = fs::read(file)?;
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(effort.min(9).into()));
    gzip.write_all(&plain)?;
    fs::write(file.with_added_extension("gz"), gzip.finish()?)?;
    let mut brotli = Vec::new();
    let settings = brotli::enc::BrotliEncoderParams { quality: effort.into(), ..Default::default() };
    brotli::BrotliCompress(&mut plain.as_slice(), &mut brotli, &settings)?;
    Ok(fs::write(file.with_added_extension("br"), brotli)?)
}
