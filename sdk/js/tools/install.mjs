import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync, writeFileSync } from "node:fs";

const STAMP = "node_modules/.cas-installed";
// `--no-save` honours a lock file and writes none, so a build changes no file that is watched.
const COMMAND = "npm install --no-save --include=dev --ignore-scripts --no-audit --no-fund";

const contents = (file) => (existsSync(file) ? readFileSync(file, "utf8") : "");

/** Returns a text that changes whenever other packages are installed. */
export const installedPackages = () => contents(STAMP);

/** Installs the project's packages, unless they are installed for these very files. */
export function install() {
  const wanted = createHash("sha256")
    .update(contents("package.json"))
    .update(contents("package-lock.json"))
    .update(`${process.platform} ${process.arch}`)
    .digest("hex");
  if (installedPackages() === wanted) return;
  // On Windows, npm is a batch file.
  const installed = spawnSync(COMMAND, { shell: true, stdio: "inherit" });
  if (installed.status !== 0) throw new Error("npm could not install the dependencies");
  writeFileSync(STAMP, wanted);
}
