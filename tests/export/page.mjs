/* What a reader can do with the HTML page, by mouse and by keyboard. page.sh runs this in an empty
 * folder. write-trace.c tells what is in each trace. */
import { deepEqual, equal, match, notEqual, ok } from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, statSync } from "node:fs";
import { SAMPLE_BYTES, browser, chooseView, dragRange, figures, memgc } from "./page-driver.mjs";
import { open, runCases, tabTo, test, text, total, trace } from "./page-driver.mjs";
import "./page-investigation.mjs";

const { SHARED } = process.env;

/** Compares each view with memgc report: its total, its number of sites and the largest of those.
 * @param {string[]} args */
async function assertAgreesWithReport(args) {
    await open(args);
    for (const label of (await browser.texts("#views span")).filter(other => other !== "CPU")) {
        /** @type {{total_bytes: number, sites: {bytes: number}[]}} */
        const report = JSON.parse(
            memgc("report", "--json", "--site", "own", "--by", label.toLowerCase(), ...args));
        await chooseView(label);
        equal(await total(), report.total_bytes);
        equal(parseInt((await text("#sites-text")).replace(",", "")), report.sites.length);
        deepEqual(await figures("td.amount"), report.sites.slice(0, 25).map(site => site.bytes));
    }
}

test("every view agrees with memgc report", async () => {
    await assertAgreesWithReport([trace("service")]);
    deepEqual(await browser.texts("#views span"), ["Allocated", "Live", "Peak", "Promoted", "CPU"]);
    await chooseView("CPU");
    match(await text("#total"), /^1\.00 s .* of CPU time$/);
});

test("several traces add up as they do in memgc report", async () => {
    await assertAgreesWithReport([trace("service"), trace("sprawl", "5000")]);
    match(await text("#origin"), /2 traces/);
});

test("a child process has its true place in time", async () => {
    await open([trace("service"), trace("child")]);
    await dragRange(0.45, 0.65);
    await browser.press("/", ..."convert");
    deepEqual(await figures("td.amount"), [100 * SAMPLE_BYTES]);
    await browser.hover(await browser.locate("#brush", { across: 0.55 }));
    match(await text("#tooltip div"), /^56\.\d MiB RSS$/m);
    await browser.hover(await browser.locate("#brush", { across: 0.9 }));
    match(await text("#tooltip div"), /^11\.\d MiB RSS$/m);
});

test("a flight recording begins at its window", async () => {
    await assertAgreesWithReport([trace("flight")]);
    equal((await browser.texts("#summary .figure"))[0], "2.00 s");
    match(await text("#origin"), /the first 24\.0 h were not kept/);
    deepEqual(await browser.texts("#pauses"), []);
});

test("--by picks the first view", async () => {
    await open(["--by", "peak", trace("service")]);
    equal(await text("#views :checked + span"), "Peak");
    match(await text("#total"), /^4\.97 MiB .* live at the peak$/);
});

test("a compiler's trace agrees with memgc report", async () => {
    const path = `${SHARED}/traces/upstream-ocamlopt-v1.ctf`;
    if (!existsSync(path)) {
        return "the reference traces are absent";
    }
    await assertAgreesWithReport([path]);
    ok((await browser.texts('.box [data-lines^=":"]')).length > 5); // common callers keep theirs
    await browser.press("/", "s");
    match(await text("#matches-text"), /functions\.$/); // no frame was left out
});

test("a long trace loses detail, but no bytes, to keep the page small", async () => {
    await assertAgreesWithReport([trace("sprawl", "300000")]);
    ok(statSync("page.html").size < 6.5e6);
    await browser.press("/", "f");
    match(await text("#matches-text"), /are not searched/);
});

test("the summary gives the figures of the run", async () => {
    await open([trace("service")]);
    equal(await text("h1"), "service");
    deepEqual(await browser.texts("#summary .figure"), [
        "10.0 s", "13.4 MiB ±5%", "4.97 MiB ±9%", "2.67 MiB ±11%", "1.91 MiB ±13%",
        "0.2% of the time",
    ]);
    match(await text("#summary"), /at 5\.97 s.*41 pauses, up to 8\.00 ms/);
    match(await text("#legend li"), /^remember:50\n[^]*RSS\nminor pause\nmajor pause$/);
});

test("a site's error is the interval of memgc report", async () => {
    await open([trace("service")]);
    /** @type {{sites: Record<string, number>[]}} */
    const { sites } = JSON.parse(memgc("report", "--json", trace("service")));
    const mib = (/** @type {number} */ bytes) => `${(bytes / 2 ** 20).toFixed(2)} MiB`;
    const tips = await browser.evaluate(() =>
        [...document.querySelectorAll("td.error")].map(cell => cell.getAttribute("title")));
    deepEqual(tips.slice(0, 3),
        sites.slice(0, 3).map(site => `${mib(site.bytes_low)} to ${mib(site.bytes_high)}`));
});

test("dragging a range filters the graph and the table", async () => {
    await open([trace("service")]);
    await dragRange(0.55, 0.3);
    match(await text("#range-text"), /^3\.0\d s to 5\.5\d s · 10 pauses/);
    deepEqual(await browser.texts("#sites td.function"),
        ["build_index", "parse_request", "remember"]);
    ok(!(await browser.texts(".box")).includes("load_config"));

    await chooseView("Live");
    deepEqual(await browser.texts("#sites td.function"), ["build_index", "remember"]);
    equal((await figures("td.amount"))[0], 400 * SAMPLE_BYTES);

    // The burst is freed at 6 s.
    await browser.drag(await browser.locate("#range-to"),
        await browser.locate("#brush", { across: 0.7 }));
    match(await text("#range-text"), /^3\.0\d s to 7\.0\d s/);
    deepEqual(await browser.texts("#sites td.function"), ["remember"]);

    await browser.click("#range-clear");
    equal(await total(), 350 * SAMPLE_BYTES);
});

test("a range holds what --from and --to select", async () => {
    const path = trace("sprawl", "5000");
    await open([path]);
    await dragRange(0.25, 0.6);
    const [from, to] = await browser.evaluate(() => [...document.querySelectorAll(".handle")]
        .map(handle => Number(handle.getAttribute("aria-valuenow"))));
    const last = `${to - 1000}ns`;
    const range = ["--json", "--from", `${from}ns`, "--to", last, path];
    equal(await total(), JSON.parse(memgc("report", ...range)).total_bytes);
    await chooseView("Live");
    equal(await total(), JSON.parse(memgc("report", "--live-at", last, ...range)).total_bytes);
});

test("hovering tells the figures under the pointer", async () => {
    await open([trace("service")]);
    await browser.hover(await browser.locate("#brush", { across: 0.75 }));
    match(await text("#tooltip div"), /^7\.5\d s\n2\.\d\d MiB live\n10\.\d MiB RSS\n.*8\.00 ms$/);
    await browser.hover(await browser.locate(".box", { text: "remember" }));
    equal(await text("#tooltip div"), "remember\n1.91 MiB (14.3%)\nsession.c:50");
});

test("a click zooms the graph, and the zoom outlasts a change of view", async () => {
    await open([trace("service")]);
    await browser.click(".box", "serve");
    deepEqual(await browser.texts(".box"), ["all", "main", "serve", "parse_request", "remember"]);
    await chooseView("Live");
    deepEqual(await browser.texts(".box"), ["all", "serve", "remember"]);
    await browser.click("#zoom-clear");
    ok((await browser.texts(".box")).includes("load_config"));
});

test("a search marks the graph and narrows the table", async () => {
    await open([trace("service")]);
    await browser.press("/", ..."REMEM");
    deepEqual(await browser.texts(".box.match"), ["remember"]);
    deepEqual(await browser.texts("#sites td.function"), ["remember"]);
    match(await text("#matches-text"), /^1\.91 MiB \(14\.3%\)/);

    // Every frame matches, and each stack still counts once.
    await browser.press("Escape", ...".c");
    match(await text("#matches-text"), /\(100\.0%\)/);
    await browser.press("(");
    equal(await text("#matches-text"), "No stack matches.");
});

test("the table sorts, grows, and leads to a site's callers", async () => {
    await open([trace("service")]);
    const names = ["build_index", "load_config", "parse_request", "remember"];
    await browser.click("th.function button");
    deepEqual(await browser.texts("#sites td.function"), names);
    await browser.click("th.function button");
    deepEqual(await browser.texts("#sites td.function"), names.reverse());
    await browser.click("#sites td button", "remember");
    deepEqual(await browser.texts(".box"), ["all", "remember", "serve", "main"]);

    await open([trace("sprawl", "5000")]);
    await browser.click("#sites-more");
    equal((await browser.texts("#sites tbody tr")).length, 100);
});

test("the keyboard alone does everything", async () => {
    await open([trace("service")]);
    await tabTo("#range-from");
    await browser.press("PageUp", "PageUp", "ArrowRight", "Tab", "PageDown");
    match(await text("#range-text"), /^2\.\d\d s to 8\.\d\d s/);
    ok(!(await browser.texts("#sites td.function")).includes("load_config"));
    await browser.press("Escape");

    await tabTo("#views input");
    await browser.press("ArrowRight");
    equal(await total(), 350 * SAMPLE_BYTES);

    await tabTo("#flame");
    await browser.press("ArrowDown", "ArrowDown", "ArrowRight", "Enter");
    equal(await text("#flame-detail"), "load_config · 781 KiB (28.6%) · config.c:30");
    deepEqual(await browser.texts(".box"), ["all", "main", "load_config"]);
    await browser.press("Escape");
    ok((await browser.texts(".box")).includes("serve"));

    await tabTo("th.amount button");
    await browser.press("Enter");
    await tabTo("#sites td button");
    await browser.press("Enter", "ArrowDown");
    match(await text("#flame-detail"), /^main · 781 KiB/);
});

test("the theme follows the system until it is switched", async () => {
    const background = () =>
        browser.evaluate(() => getComputedStyle(document.body).backgroundColor);
    await open([trace("service")], { theme: "light" });
    const light = await background();
    await open([trace("service")], { theme: "dark" });
    notEqual(await background(), light);
    await browser.click("#theme");
    equal(await background(), light);
});

test("nothing sticks out of a narrow window", async () => {
    for (const name of ["service", "hostile"]) {
        await open([trace(name)], { width: 360 });
        ok(await browser.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    }
});

test("hostile names stay text", async () => {
    await open([trace("hostile")]);
    equal(await text("h1"), "<img src=x onerror=alert(1)>\\xff");
    const names = await browser.texts("#sites td.function");
    for (const name of ["</script><script>alert(1)</script>", "<!--<script>", "bad\\xff\\xc0utf8",
        "\\x1b[31mred", 'quote"back\\slash', "@DATA@ %s café"]) {
        ok(names.includes(name), `${name} is not among ${names}`);
        ok((await browser.texts(".box")).includes(name));
    }
    equal(await browser.evaluate(() => document.querySelectorAll("script, img").length), 3);
    match(await text("#warnings"), /dropped 3 samples/);
});

test("a stack of 20,025 frames can be followed to its end", async () => {
    await open([trace("deep")]);
    await browser.click(".box", "all");
    await browser.press("End");
    match(await text("#flame-detail"), /^bottom/);
    const boxes = await browser.texts(".box");
    ok(boxes.includes("bottom") && boxes.length < 100);
});

test("an empty trace gives a page that says so", async () => {
    await open([trace("empty")]);
    match(await text("#warnings"), /^Nothing was sampled/);
    deepEqual(await browser.texts("section"), []);
    ok(!/NaN|Infinity|undefined/.test(await text("main")));

    await open(["--focus", "nowhere", trace("service")]);
    equal(await text("#warnings"), "No sample passes the filters.");
    await dragRange(0.2, 0.8);
    equal(await text("#flame-text"), "Nothing to show.");
    ok(!/NaN|Infinity|undefined/.test(await text("main")));
});

test("the page says when its trace was cut short or filtered", async () => {
    execFileSync("sh", ["-c", `head -c 20000 ${trace("service")} >cut.ctf`], {});
    await open(["--focus", "remember", "cut.ctf"]);
    match(await text("#warnings"), /cut short/);
    match(await text("#origin"), /--focus remember/);
});

test("a saved snapshot shows its holders, and no warning of samples", async () => {
    await open([`${process.env.SRCDIR}/tests/trace/data/saved-snapshot.ctf`]);
    match(await text("#holders-list code"), /^global sessions/);
    match(await text("#types-list code"), /^Session/);
    match(await text("#summary"), /Lost/);
    equal(await text("#warnings"), "");
});

runCases().finally(() => browser.close());
