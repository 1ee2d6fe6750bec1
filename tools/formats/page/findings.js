/* What memgc found, as findings.c gives it. Each site leads to its stacks. The findings are of the
 * whole run, whatever is chosen below them. */
import { byId, cssPercent, element } from "./dom.js";
import {
    formatBytes, formatCount, formatError, formatShare, formatTime, plural,
} from "./format.js";
import { placeLink, sourceElement } from "./place.js";
import { PAUSE_KINDS, data, functionId, hasBlocks, relativeError } from "./profile.js";
import { startOver } from "./state.js";

/**
 * @typedef {{name: string, file: string, line: number, amount: number, variance: number}} Site
 * @typedef {[bytes: number, path: string]} Holder
 * @typedef {Site & {kind: string, live: number, freedAtExit: number, held: number, lost: number,
 *                   mapped?: 1, holders: Holder[]}} Growth a suspect's amount is bytes a second
 * @typedef {{duration: number, start: number, promoted: number, sampled: number, cause: string,
 *            thread: string, blamed: Site[]}} Pause
 * @typedef {{pid: number, program: string, killed: 0 | 1, number: number, signal: string}} Ending
 * @typedef {[bytes: number, blocks: number, name: string]} Total
 * @typedef {{holders: Total[], types: Total[], losses: Total[], live: number, lost: number,
 *            unreached: number, free: number, resident: number, unsearched: number}} Heap
 *
 * @typedef {object} Findings
 * @property {string} verdict this and the next four are sentences, and those may be empty
 * @property {string} memory
 * @property {string} rest
 * @property {string} command
 * @property {string} purpose
 * @property {number} suspects
 * @property {Growth[]} growth the gravest first
 * @property {number} snapshots
 * @property {Heap} [heap] what a snapshot has counted
 * @property {Site[]} lost
 * @property {(Site & {holders: Holder[]})[]} held
 * @property {[pid: number, reason: string][]} refusals
 * @property {{count: number, total: number, median: number, p99: number,
 *             longest: Pause[]}[]} pauseKinds
 * @property {(Site & {median: number, short: number})[]} lifetimes
 * @property {{part: string, peak?: number, end?: number}[]} rssParts the last is the total
 * @property {0 | 1} roughRss
 * @property {number} unseen bytes of an allocator that is not recorded
 * @property {number} pausedShare
 * @property {number} endedLive
 * @property {number} young
 * @property {number} incomplete how many traces are cut short or damaged
 * @property {number} droppedSamples
 * @property {number} droppedEvents
 * @property {number} cutStacks
 * @property {number} unrecorded
 * @property {number} removed
 * @property {number} attached
 * @property {number} badEndings
 * @property {Ending[]} endings the first few of those
 * @property {string[]} notes
 */

/** A median lifetime from here up means that most of the bytes outlived the trace. */
const FOREVER = 1e100;

/** @type {Record<string, string>} */
const LESSER_GROWTH = {
    level: "only took the place of other blocks: RSS and the allocator's total stayed level",
    tidied: "grew, and was freed while the program still ran",
    process_ended: "grew in a process that was only a part of the run",
    few_samples: "grew, by too few samples to tell; record for longer, or with a higher --rate",
    recent: "grew lately, and may yet shrink; record for longer, or with a larger --max-size",
    uncollected: "grew, and may be garbage: no collection came late in the run",
    import: "grew as modules were loaded, which is start-up",
    job: "grew, with many other sites, until a short job ended",
};

/** @type {Record<string, string>} */
const RSS_PARTS = {
    live: "live blocks",
    earlier: "blocks from before the attach",
    garbage: "garbage that a snapshot found",
    free: "free space that the allocator holds",
    unsampled: "other blocks, and headers",
    stacks: "thread stacks",
    data: "data of the program and libraries",
    anonymous: "other anonymous mappings",
    mapped: "mapped files, shared memory",
    own: "memgc's own",
    rest: "not accounted for",
    total: "resident in all",
};

/** The lists that the reader has asked to see whole.
 * @type {Set<string>} */
const opened = new Set();

/** @param {Partial<import("./state.js").State>} choices */
function showStacks(choices) {
    startOver(choices);
    byId("flame").focus({ preventScroll: true });
    byId("stacks").scrollIntoView({ block: "start" });
}

/** @param {string} list
 * @param {Site} site
 * @param {string} view */
function siteLink(list, site, view) {
    const [focus, line] = [functionId(site), String(site.line)];
    return placeLink(site, `${list} ${focus} ${line}`, () =>
        showStacks({ view, direction: "up", focus, line }));
}

/** @param {string} figure
 * @param {Node | string} subject
 * @param {...(Node | string)} remarks each goes on a line of its own, unless it is empty */
function item(figure, subject, ...remarks) {
    const lines = remarks.filter(Boolean).map(remark => element("div", "remark", remark));
    return element("li", "", element("span", "figure", figure),
        element("div", "", subject, ...lines));
}

/** @param {string} name
 * @param {HTMLElement[]} items
 * @param {number} few how many are shown at first */
function shortList(name, items, few) {
    const list = element("ul", "rows", ...(opened.has(name) ? items : items.slice(0, few)));
    list.id = `${name}-list`;
    if (items.length <= few) {
        return [list];
    }
    const label = opened.has(name) ? "Show fewer" : `Show ${items.length - few} more`;
    const button = element("button", "more", label);
    button.dataset.key = button.id = `${name}-more`;
    button.addEventListener("click", () => {
        if (!opened.delete(name)) {
            opened.add(name);
        }
        showFindings();
        byId(button.id).focus({ preventScroll: true });
    });
    return [list, button];
}

/** @param {string} name
 * @param {string} title
 * @param {string} note
 * @param {...Node} content */
function card(name, title, note, ...content) {
    const made = element("section", "",
        element("div", "bar", element("h2", "", title), element("p", "quiet", note)), ...content);
    made.id = `found-${name}`;
    return made;
}

/** @param {Site} site */
function errorOf(site) {
    return formatError(relativeError(site));
}

/** @param {Holder[]} holders */
function holderLines(holders) {
    return holders.map(([bytes, path]) =>
        element("span", "", `${formatBytes(bytes)} held by `, element("code", "", path)));
}

/** @param {Growth} site */
function growthItem(site) {
    // The page has no stacks of mappings to lead to.
    const link = site.mapped
        ? element("span", "link", `mappings by ${site.name} `, sourceElement(site))
        : siteLink("growth", site, site.live > 0 ? "live" : "allocated");
    if (site.kind !== "leak") {
        return item(formatBytes(site.amount), link, `${errorOf(site)} ${LESSER_GROWTH[site.kind]}`);
    }
    const facts = [errorOf(site), `${formatBytes(site.live)} live at the end`,
        site.freedAtExit > 0 && `${formatBytes(site.freedAtExit)} freed only at the exit`,
        site.lost > 0 && `${formatBytes(site.lost)} lost`];
    const made = item(`+${formatBytes(site.amount)}/s`, link, facts.filter(Boolean).join(" · "),
        ...holderLines(site.holders));
    made.className = "grave";
    return made;
}

/** @param {Findings} found */
function leaksCard({ verdict, memory, rest, command, purpose, suspects, growth }) {
    const remarks = [memory, rest].filter(Boolean).map(text => element("p", "remark", `${text}.`));
    if (purpose) {
        const code = element("code", "", command);
        remarks.push(element("p", "remark", "Next: ", code, ` ${purpose}.`));
    }
    return card("leaks", "Verdict", `${verdict}.`, ...remarks,
        ...shortList("growth", growth.map(growthItem), Math.min(suspects, 4) || 3));
}

/** @param {Findings} found */
function lostCard({ lost }) {
    const items = lost.map(site =>
        item(formatBytes(site.amount), siteLink("lost", site, "live"), errorOf(site)));
    items.forEach(made => (made.className = "grave"));
    return card("lost", "Certain leaks", "No root reaches at least so much.",
        ...shortList("lost", items, 4));
}

/** The held sites whose holders are not already shown with the suspects.
 * @param {Findings} found */
function othersHeld({ held, growth }) {
    return held.filter(site => !growth.some(({ kind, name, file, line }) =>
        kind === "leak" && name === site.name && file === site.file && line === site.line));
}

/** @param {Findings} found */
function heldCard(found) {
    const items = othersHeld(found).map(site => item(formatBytes(site.amount),
        siteLink("held", site, "live"), ...holderLines(site.holders)));
    return card("held", "Who holds the rest", "By the last snapshot.",
        ...shortList("held", items, 2));
}

/** @param {string} name
 * @param {string} title
 * @param {string} note
 * @param {Total[]} totals */
function totalsCard(name, title, note, totals) {
    const items = totals.map(([bytes, blocks, text]) =>
        item(formatBytes(bytes), element("code", "", text), plural(blocks, "block")));
    return items.length > 0 ? [card(name, title, note, ...shortList(name, items, 4))] : [];
}

/** @param {Heap} heap */
function heapCards({ holders, types, losses }) {
    return [
        ...totalsCard("holders", "Holders", "By what would be freed without each.", holders),
        ...totalsCard("types", "Types", "By the blocks' own size.", types),
        ...totalsCard("losses", "What no root reaches", "By the block that heads each.", losses),
    ];
}

/** @param {Findings} found */
function rssCard({ rssParts, roughRss }) {
    const total = rssParts[rssParts.length - 1].peak || 1;
    const rows = rssParts.map(({ part, peak, end }) => {
        const figures = [peak, end].map(bytes =>
            element("td", "", bytes === undefined ? "unknown" : formatBytes(bytes)));
        const name = element("td", "function", RSS_PARTS[part]);
        if (part === "live" && hasBlocks()) {
            const link = element("button", "name", RSS_PARTS[part]);
            link.dataset.key = "rss";
            link.addEventListener("click", () => showStacks({ view: "peak" }));
            name.replaceChildren(link);
        }
        const row = element("tr", part, name, ...figures);
        row.style.setProperty("--share", cssPercent(Math.max(peak || 0, 0) / total));
        return row;
    });
    const head = element("tr", "",
        ...["", "at its peak", "last seen"].map(title => element("th", "quiet", title)));
    return card("rss", "Where RSS went", roughRss ? "Roughly: shared pages may count twice." : "",
        element("table", "", element("thead", "", head), element("tbody", "", ...rows)));
}

/** @param {Pause} pause
 * @param {number} kind */
function pauseItem(pause, kind) {
    const facts = [`${PAUSE_KINDS[kind]}, at ${formatTime(pause.start)}`, pause.cause, pause.thread,
        pause.promoted > 0 && `${formatBytes(pause.promoted)} promoted`];
    const blame = pause.blamed.map(site => element("span", "blame",
        element("span", "", formatShare(site.amount, pause.sampled)),
        siteLink(`pause ${pause.start}`, site, "promoted")));
    return item(formatTime(pause.duration), facts.filter(Boolean).join(" · "), ...blame);
}

/** @param {Findings} found */
function pausesCard({ pauseKinds }) {
    const kinds = pauseKinds.flatMap(({ count, total, median, p99 }, kind) => (count > 0
        ? element("p", "remark", `${formatCount(count)} ${PAUSE_KINDS[kind]}, ` +
            `${formatTime(total)} in all · median ${formatTime(median)} · p99 ${formatTime(p99)}`)
        : []));
    // The longest of each kind comes before the second of any.
    const longest = pauseKinds
        .flatMap((of, kind) => of.longest.map((pause, rank) => ({ pause, kind, rank })))
        .sort((a, b) => a.rank - b.rank || b.pause.duration - a.pause.duration);
    return card("pauses", "Pauses", "The longest, and whose blocks they moved.", ...kinds,
        ...shortList("pauses", longest.map(it => pauseItem(it.pause, it.kind)), kinds.length));
}

/** @param {Findings} found */
function lifetimesCard({ lifetimes }) {
    const items = lifetimes.map(site => {
        const life = site.median < FOREVER
            ? `median life ${formatTime(site.median)}`
            : "most outlive the trace";
        return item(formatBytes(site.amount), siteLink("life", site, "allocated"),
            `${life} · ${Math.round(100 * site.short)}% short-lived`);
    });
    return card("lifetimes", "Lifetimes", "Of the sites that allocate most.",
        ...shortList("lifetimes", items, 4));
}

export function showFindings() {
    const found = data.findings;
    /** @type {[boolean, (found: Findings) => HTMLElement][]} */
    const cards = [
        [hasBlocks() || found.rssParts.length > 0, leaksCard],
        [othersHeld(found).length > 0, heldCard],
        [found.lost.length > 0, lostCard],
        [found.rssParts.length > 0, rssCard],
        [found.pauseKinds.some(kind => kind.count > 0), pausesCard],
        [found.lifetimes.length > 0, lifetimesCard],
    ];
    byId("findings").replaceChildren(
        ...cards.filter(([has]) => has).map(([, make]) => make(found)),
        ...(found.heap ? heapCards(found.heap) : []));
}
