// Uses the web page as a person would, beside a terminal. Screenshots go to target/screenshots.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

const target = new URL("../../target/", import.meta.url);
const { chromium } = createRequire(new URL("interop/npm/", target))("playwright-core");

const [link, program] = process.argv.slice(2);
const qcr = (...args) => execFileSync(program, args, { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
const page = await browser.newPage({ viewport: { width: 1000, height: 680 } });
const { origin } = new URL(link);
const faults = [];
page.on("pageerror", (error) => faults.push(error.message));
page.on("request", (request) => request.url().startsWith(origin) || faults.push(request.url()));
await page.exposeFunction("fault", (what) => faults.push(what));
await page.addInitScript(
  "addEventListener('securitypolicyviolation', (e) => fault(`${e.violatedDirective} ${e.blockedURI}`))",
);

const see = (text) => page.getByRole("main").getByText(text).first().waitFor();
const button = (name) => page.getByRole("button", { name, exact: true });
const shoot = (name) =>
  page.screenshot({ path: fileURLToPath(new URL(`screenshots/${name}.png`, target)) });

async function say(text) {
  await page.getByLabel("Message").fill(text);
  await button("Send").click();
}

try {
  await page.goto(origin);
  await see("Sign in");
  await page.goto(link);
  await say("Make the greeting friendlier");
  assert.doesNotMatch(page.url(), /token/);
  await see('+    println!("Hello, {name}!");');
  await shoot("desktop-approval");
  await button("Approve").click();
  await see("Allow Shell?");
  await shoot("desktop");

  await page.setViewportSize({ width: 375, height: 700 });
  await shoot("phone-approval");
  await page.getByLabel("Why not").fill("later");
  await button("Deny").click();
  await button("Yes, add one").waitFor();
  await shoot("phone-question");
  await button("Yes, add one").click();
  await page.getByRole("cell", { name: "src/greet.rs" }).waitFor();
  await shoot("phone");
  assert.equal(await page.evaluate("document.documentElement.scrollWidth"), 375);

  // What a model writes stays text.
  await say("Quote the page");
  await see("<img src=x onerror=fault('ran')>");
  await see("[image: logo]");
  assert.equal(await page.locator("main img, main script, main a:not([href^=http])").count(), 0);

  // A reload comes back to the live turn, and so does a restart of the daemon.
  await say("Think aloud");
  await see("First half");
  await page.reload();
  await see("First half");
  qcr("daemon", "restart", "--now");
  await see("Once more");
  await button("Stop").click();
  await see("cancelled");
  assert.equal(await page.getByText("First half").count(), 1);

  // A terminal starts a turn, answers its question, and starts another.
  const id = qcr("-p", "Count the lines", "--detach");
  await button("Sessions").click();
  await page.getByText("Needs you").waitFor();
  await shoot("phone-sessions");
  await page.getByRole("link", { name: "Count the lines" }).click();
  await see("Allow Shell?");
  qcr("approve", JSON.parse(qcr("inbox", "--json"))[0].id);
  await see("It has three lines.");
  qcr("-p", "Thanks", "--resume", id);
  await see("Thanks");
  await see("You are welcome.");
  assert.deepEqual(faults, []);
} catch (error) {
  await shoot("failure");
  console.error(faults);
  throw error;
} finally {
  await browser.close();
}
