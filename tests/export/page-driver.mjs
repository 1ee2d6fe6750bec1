/* What the cases of the page share: one browser, and the ways to make a page and to read it. */
import { deepEqual } from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { Browser } from "./browser.mjs";

const { BUILDDIR, CHROMIUM = "chromium", ONLY = "" } = process.env;
export const SAMPLE_BYTES = 8000;

export const browser = new Browser(CHROMIUM, "profile");

/** @type {[string, () => Promise<string | void>][]} a case returns text to say why it is skipped */
const cases = [];

/** @param {string} name
 * @param {() => Promise<string | void>} body */
export function test(name, body) {
    if (name.match(ONLY)) {
        cases.push([name, body]);
    }
}

/** @param {...string} args */
export function memgc(...args) {
    return execFileSync("memgc", args, { encoding: "utf8", stdio: "pipe", maxBuffer: 1e8 });
}

/** @param {...string} args for write-trace */
export function trace(...args) {
    const path = `${args.join("-")}.ctf`;
    const writer = `${BUILDDIR}/tests/export/write-trace`;
    execFileSync("sh", ["-c", `"$@" >${path}`, "sh", writer, ...args], {});
    return path;
}

/** @param {string[]} args for memgc export
 * @param {Parameters<Browser["open"]>[1]} [screen] */
export async function open(args, screen) {
    memgc("export", "--format", "html", "-o", "page.html", ...args);
    await browser.open("page.html", screen);
}

/** @param {string} selector */
export async function text(selector) {
    return (await browser.texts(selector)).join("\n");
}

/** The exact figures that the elements give on hover.
 * @param {string} selector */
export function figures(selector) {
    return browser.evaluate(query => [...document.querySelectorAll(query)]
        .map(found => Number(String(found.getAttribute("title")).replace(/\D/g, ""))), selector);
}

export async function total() {
    return (await figures("#total strong"))[0];
}

/** @param {string} label */
export function chooseView(label) {
    return browser.click("#views span", label);
}

/** @param {number} from
 * @param {number} to fractions of the run */
export async function dragRange(from, to) {
    await browser.drag(await browser.locate("#brush", { across: from }),
        await browser.locate("#brush", { across: to }));
}

/** @param {string} selector */
export async function tabTo(selector) {
    for (let presses = 0; presses < 60; presses++) {
        await browser.press("Tab");
        if (await browser.evaluate(query => !!document.querySelector(`${query}:focus`), selector)) {
            return;
        }
    }
    throw new Error(`Tab does not reach ${selector}`);
}

export async function runCases() {
    console.log(`1..${cases.length}`);
    await browser.attach();
    for (const [index, [name, body]] of cases.entries()) {
        try {
            const skipped = await body();
            deepEqual(browser.faults.splice(0), []);
            console.log(`ok ${index + 1} - ${name}${skipped ? ` # SKIP ${skipped}` : ""}`);
        } catch (error) {
            const story = [/** @type {Error} */ (error).stack, ...browser.faults.splice(0)];
            console.log(`not ok ${index + 1} - ${name}\n${story.join("\n").replace(/^/gm, "# ")}`);
        }
    }
}
