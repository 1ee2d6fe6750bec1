/* An investigation in the page: from the findings to the stacks, and on to a link or a command. */
import { deepEqual, equal, match, ok } from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { SAMPLE_BYTES, browser, chooseView, dragRange, figures, memgc } from "./page-driver.mjs";
import { open, tabTo, test, text, total, trace } from "./page-driver.mjs";

const boxes = () => browser.texts(".box");
const sites = () => browser.texts("#sites td button");
const scrolled = () => browser.evaluate(() => scrollY);

/** @param {string} kind
 * @param {string} label */
function chooseOnly(kind, label) {
    return browser.evaluate((id, wanted) => {
        const menu = /** @type {HTMLSelectElement} */ (document.getElementById(id));
        menu.selectedIndex = [...menu.options].findIndex(option => option.text === wanted);
        menu.dispatchEvent(new Event("change"));
    }, `only-${kind}`, label);
}

/** Runs the page's commands in a shell, and returns the report of each.
 * @returns {Promise<{total_bytes: number, sites: {function: string, bytes: number}[]}[]>} */
async function runCommands() {
    return (await text("#command")).split("\n").map(line =>
        JSON.parse(execFileSync("sh", ["-c", `${line} --json`], { encoding: "utf8" })));
}

async function assertCommandAgrees() {
    equal((await runCommands())[0].total_bytes, await total());
}

/** Whether all of each element lies inside the window and inside the ancestor that clips it.
 * @param {string} selector */
function isWhole(selector) {
    return browser.evaluate(query => [...document.querySelectorAll(query)].map(found => {
        const { right } = (found.closest("td, li, section") || found).getBoundingClientRect();
        return found.scrollWidth <= found.clientWidth &&
            found.getBoundingClientRect().right <= Math.min(right, innerWidth);
    }), selector).then(answers => answers.length > 0 && answers.every(Boolean));
}

test("the page opens with the leak of memgc report, which leads to its stacks", async () => {
    await open([trace("service")]);
    const [suspect] = JSON.parse(memgc("report", "--json", trace("service"))).leak_suspects;
    deepEqual(await browser.texts("#growth-list .grave .link"), ["remember session.c:50"]);
    equal(await text("#growth-list .grave .figure"),
        `+${Math.round(suspect.growth_bytes_per_second / 1024)} KiB/s`);
    await browser.click("#growth-list button");
    equal(await text("#views :checked + span"), "Live");
    deepEqual(await boxes(), ["all", "remember", "serve", "main"]);
});

test("the findings tell of RSS, pauses and lifetimes", async () => {
    await open([trace("service")]);
    const { peak } = JSON.parse(memgc("report", "--json", trace("service"))).rss;
    equal((await browser.texts("#found-rss .total td"))[1],
        `${(peak.rss_bytes / 2 ** 20).toFixed(1)} MiB`);
    match(await text("#lifetimes-list li"),
        /^7\.63 MiBparse_request.*median life 0 s · 100% short/);
    match(await text("#lifetimes-list li"), /remember.*most outlive the trace/);
    match(await text("#pauses-list li"),
        /^8\.00 msmajor, at 7\.49 s · asked for.*\n250 µsminor.*nursery full.*100\.0%remember/);
    await browser.click("#pauses-list button");
    equal(await text("#views :checked + span"), "Promoted");
    deepEqual(await boxes(), ["all", "remember", "serve", "main"]);
});

test("a suspect comes with who holds it, or with what is lost", async () => {
    await open([trace("twins")]);
    const [held, lost] = await browser.texts("#growth-list li");
    match(held, /nodes\.c:1234.*6\.10 MiB held by queue → node\.next/);
    match(lost, /table\.c:20.*3\.05 MiB lost$/);
    match(await text("#lost-list li"), /^3\.05 MiBgrow table\.c:20/);
});

test("one process, thread, type or label is what the same filter gives", async () => {
    await open([trace("service"), trace("child")]);
    await chooseOnly("thread", "worker (4243)");
    deepEqual(await sites(), ["parse_request", "remember"]);
    await chooseOnly("type", "session");
    await chooseOnly("label", "tenant=zenith");
    equal(await total(), 50 * SAMPLE_BYTES);
    await assertCommandAgrees();

    await open([trace("service"), trace("twins")]);
    await chooseOnly("process", "service (4300)");
    equal(await total(), 1201 * SAMPLE_BYTES);
    await assertCommandAgrees();
});

test("innermost sites are those of memgc report", async () => {
    await open([trace("twins")]);
    equal((await browser.texts("#sites td.function"))[0], "grow via xmalloc");
    await browser.click("#site-rules span", "Innermost");
    const [report] = await runCommands();
    deepEqual(await sites(), report.sites.map(site => site.function));
    deepEqual(await figures("td.amount"), report.sites.map(site => site.bytes));
    await browser.click("#sites td button", "xmalloc");
    deepEqual((await boxes()).slice(0, 3), ["all", "xmalloc", "grow"]);
});

test("two ranges give their difference", async () => {
    await open([trace("service")]);
    await dragRange(0.02, 0.3);
    await browser.click("#range-compare");
    await dragRange(0.35, 0.63);
    const [after, before] = await runCommands();
    equal(await total(), after.total_bytes - before.total_bytes);
    deepEqual((await sites()).slice(0, 2), ["build_index", "load_config"]);
    match(await text("td.amount"), /^\+3\.05 MiB\n−\d+ KiB/);
    await browser.hover(await browser.locate(".box", { text: "load_config" }));
    match(await text("#tooltip div"), /^−(\d+ KiB) \(\1 to 0 B\)$/m);
});

test("a reload and a link keep every choice, and Back undoes the last", async () => {
    const seen = async () => [await text("#total"), await text("#range-text"), await boxes(),
        await sites(), await text("#matches-text")];
    await open([trace("service")]);
    await chooseView("Live");
    await dragRange(0.05, 0.55);
    await browser.press("/", ..."remem");
    const unzoomed = await seen();
    await browser.click(".box", "serve");
    const zoomed = await seen();
    deepEqual(zoomed[2], ["all", "main", "serve", "remember"]);
    const url = await browser.evaluate(() => location.href);

    await browser.load("Page.reload");
    deepEqual(await seen(), zoomed);
    await browser.back();
    deepEqual(await seen(), unzoomed);
    await browser.back();
    equal(await text("#matches-text"), ""); // all that was typed is one step

    await browser.load("Page.navigate", { url: "about:blank" });
    await browser.open(url);
    deepEqual(await seen(), zoomed);
});

test("a link that means nothing here gives a page that works", async () => {
    await open([trace("service")]);
    const url = await browser.evaluate(() => location.href);
    await browser.load("Page.navigate", { url: "about:blank" });
    await browser.open(`${url}#view=x&range=9-1&base=y&zoom=a.b&thread=7&sort=-&site=%ff`);
    equal(await text("#flame-text"), "Nothing here for that function.");
    ok(!/NaN|Infinity|undefined/.test(await text("main")));
});

test("a match that is too narrow to draw is listed, and can be reached", async () => {
    await open([trace("twins")]);
    await browser.press("/", ..."ArgumentList");
    deepEqual(await browser.texts(".box.match"), []);
    match(await text("#matches-list li"), /^7\.81 KiBclang::Sema::CheckTemplate.* Sema\.cpp$/);
    await browser.click("#matches-list button");
    match(await text(".box.match"), /^clang::Sema::CheckTemplate/);
});

test("a zoom turns into its function, over all occurrences, or into nothing", async () => {
    await open([trace("twins")]);
    await browser.click(".box", "push");
    await browser.click(".box", "grow");
    await browser.click("#directions span", "Bottom up");
    deepEqual((await boxes()).sort(), ["all", "grow", "insert", "main", "main", "push"]);
    match(await text("#flame-detail"), /^grow · 6\.10 MiB/);

    await open([trace("service")]);
    await browser.click(".box", "parse_request");
    await chooseView("Live");
    deepEqual(await boxes(), []);
    equal(await text("#flame-text"), "Nothing here for parse_request.");
    await chooseView("CPU");
    deepEqual(await boxes(), ["all", "parse_request"]);
});

test("two functions of one name stay apart, and callers show their lines", async () => {
    await open([trace("twins")]);
    await browser.click("#sites tr:nth-child(2) td button");
    equal(await text("#flame-detail"), "grow · 3.05 MiB (33.3%) · table.c:20");
    deepEqual(await boxes(), ["all", "grow", "put", "main"]);
    deepEqual(await browser.evaluate(() => [...document.querySelectorAll(".box .place")]
        .map(label => label.getAttribute("data-lines"))), ["", ":20", ":4", ":1"]);
});

test("function and line can be read in a narrow window", async () => {
    for (const width of [700, 920]) {
        await open([trace("twins")], { width });
        equal((await browser.texts("td.source .place > :last-child"))[0], ":1234");
        ok(await isWhole(".link .place > :last-child, td.source .place > :last-child"));
        ok(await isWhole("#sites tr:first-child td button"));
    }
});

test("a click in the stuck bar leaves the page where it is", async () => {
    const tableTop = () => browser.evaluate(() =>
        Math.round(document.querySelectorAll("#sites")[0].getBoundingClientRect().top));
    await open([trace("sprawl", "5000")], { height: 600 });
    await browser.evaluate(() => scrollTo(0, 1e6));
    const before = await tableTop();
    for (const label of ["Live", "Peak", "Allocated"]) {
        await chooseView(label);
        equal(await text("#views :checked + span"), label);
        ok(Math.abs(await tableTop() - before) <= 1);
    }
});

test("the page gives the exact command for a range, in every view", async () => {
    for (const args of [[trace("service")], [trace("service"), trace("child")],
        ["--from", "3s", "--ignore", "parse_.*|it's", trace("service")]]) {
        await open(args);
        await dragRange(0.2, 0.57);
        for (const label of ["Allocated", "Peak", "Promoted", "Live"]) {
            await chooseView(label);
            await assertCommandAgrees();
        }
        match(await text("#command"), /--live-at \d+us/);
    }
    await open([trace("service"), trace("child")]);
    await chooseView("Live");
    await dragRange(0.8, 1);
    await assertCommandAgrees();
    await open([trace("flight")]);
    await dragRange(0.5, 1);
    await assertCommandAgrees();
});

test("the keyboard reads a long name, and clears a range", async () => {
    await open([trace("twins")], { width: 700 });
    const name = "#sites tr:last-child td button";
    ok(!await isWhole(name));
    await tabTo(name);
    ok(await isWhole(name));
    await browser.press("Enter");
    match(await text("#flame-detail"), /TemplateArgument>&\) · /);
    ok(await isWhole("#flame-detail"));

    await dragRange(0.2, 0.6);
    await tabTo("#search");
    await browser.press("Escape");
    match(await text("#range-text"), /^Drag across/);
});

test("a trace with only CPU samples opens on them", async () => {
    await open([trace("cpu")]);
    deepEqual(await browser.texts("#views span"), ["CPU"]);
    deepEqual(await boxes(), ["all", "spin"]);
});

test("a tooltip goes when the page scrolls", async () => {
    await open([trace("service")], { height: 500 });
    const position = await browser.locate(".box", { text: "main" });
    await browser.hover(position);
    match(await text("#tooltip div"), /^main/);
    await browser.evaluate(() => scrollBy(0, 150));
    await browser.settle();
    equal(await text("#tooltip div"), "");
});

test("a served page takes new data, and keeps the reader's place", async () => {
    const pageOf = (/** @type {string} */ path) => {
        memgc("export", "-o", "served.html", path);
        return readFileSync("served.html", "utf8").replace('"served":0', '"served":1');
    };
    const first = pageOf(trace("sprawl", "5000"));
    const [, data] = pageOf(trace("sprawl", "9000")).split(/type="application\/json">|<\/script>/);
    let release = () => {};
    const released = new Promise(resolve => (release = () => resolve(true)));
    const headers = { "Content-Type": "text/html", Connection: "close" };
    const server = createServer(({ url }, response) => (url === "/data"
        ? released.then(() => response.writeHead(200, headers).end(data))
        : response.writeHead(200, headers).end(first)));
    server.listen(0, "127.0.0.1");
    await once(server, "listening");
    try {
        await browser.open(`http://127.0.0.1:${server.address().port}/`, { height: 600 });
        await dragRange(0, 0.5);
        await browser.click(".box", "Module0.function_0");
        await tabTo("#sites td button");
        const place = () => browser.evaluate(() => {
            const focused = /** @type {HTMLElement} */ (document.activeElement);
            return [location.hash, focused.dataset.key, focused.getBoundingClientRect().top];
        });
        const before = await place();
        ok(await scrolled() > 0);
        release();
        await browser.evaluate(() => new Promise(resolve => new MutationObserver(resolve)
            .observe(document.querySelectorAll("#summary")[0], { childList: true }))
            .then(Boolean));
        match(await text("#summary"), /9,000 samples/);
        match(await text("#range-text"), /^0 s to 25\d ms/);
        deepEqual(await place(), before);
    } finally {
        await browser.load("Page.navigate", { url: "about:blank" });
        server.close();
    }
});
