/* The command that gives the figures of the page in a terminal. */
import { byId } from "./dom.js";
import { data } from "./profile.js";

/**
 * @typedef {import("./profile.js").Choice} Choice
 * @typedef {import("./profile.js").Option} Option
 * @typedef {import("./profile.js").Range} Range
 */

/** Filters count in microseconds, and their ranges hold both ends. */
const TICK_NS = 1000;

/** @param {string} word */
function shellWord(word) {
    return /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replace(/'/g, "'\\''")}'`;
}

/** Two options of one kind are alternatives, so a narrower one must take the other's place.
 * @param {Option} option */
function kindOf([name, value = ""]) {
    return name === "label" ? `label ${value.split("=")[0]}` : name;
}

/** @param {Choice} choice
 * @param {Range} range
 * @returns {Option[]} */
function optionsFor({ view, tags, innermost }, range) {
    const [{ shift }] = data.traces;
    const from = Math.max(range.from * data.slice + shift, data.bounds[0]);
    const end = range.to * data.slice + shift - TICK_NS;
    const endsEarly = range.to < data.slices;
    // What is live at a time is found among what was allocated.
    const liveAt = view.name === "live" && endsEarly;

    /** @type {(Option | false)[]} */
    const wanted = [
        ["by", liveAt ? "allocated" : view.name],
        range.from > 0 && ["from", `${from / TICK_NS}us`],
        endsEarly && ["to", `${Math.min(end, data.bounds[1]) / TICK_NS}us`],
        innermost && ["site", "innermost"],
        ...tags.flatMap(tag => tag.options),
    ];
    const added = [...new Map(wanted.flatMap(option => (option ? [option] : []))
        .map(option => [kindOf(option), option])).values()];
    const replaced = [...added.map(kindOf), ...(innermost ? ["library", "own"] : [])];
    /** @type {Option[]} */
    const last = liveAt ? [["live-at", `${end / TICK_NS}us`]] : [];
    const kept = data.options.filter(option => !replaced.includes(kindOf(option)));
    return [...added, ...last, ...kept];
}

/** @param {Option[]} options */
export function optionsText(options) {
    return options.flatMap(([name, ...value]) => [`--${name}`, ...value]).map(shellWord).join(" ");
}

/** @param {Choice} choice */
export function showCommand(choice) {
    const ranges = choice.base ? [choice.range, choice.base] : [choice.range];
    const paths = data.paths.map(path => shellWord(path.replace(/^-(?=.)/, "./-"))).join(" ");
    const lines = ranges.map(range =>
        `memgc report ${optionsText(optionsFor(choice, range))} ${paths || "FILE"}`);

    const isCut = ranges.some(range => range.from > 0 || range.to < data.slices);
    if (isCut && data.traces.some(trace => trace.shift !== data.traces[0].shift)) {
        lines.splice(0, Infinity, "# No one command gives this range: the runs' clocks differ.");
    } else if (choice.view.name === "live" && data.traces.some(trace => trace.skipped > 0) &&
        ranges.some(range => range.from === 0 && range.to < data.slices)) {
        lines.push("# --live-at leaves out the blocks from before the recording's window.");
    }
    const text = lines.join("\n");
    if (byId("command").textContent !== text) {
        byId("command").textContent = text;
    }
}
