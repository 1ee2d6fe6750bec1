/* The data that html.c writes into the page, and the sums that are taken over it.
 *
 * Times are in nanoseconds since the trace began. The run is cut into equal slices, and a range is
 * made of whole slices.
 */
import { formatBytes, formatTime } from "./format.js";

/**
 * @typedef {[stack: number, born: number, died: number,
 *            samples: number, amount: number, objects: number, variance: number,
 *            origin: number]} Cell
 *   The blocks of one stack that were born in one slice and died in another. Only the live view
 *   tells deaths; `died` is otherwise the number of slices, as it is for survivors. It is one more
 *   for what a process left behind, which is live only at the very end of the run.
 * @typedef {[point: number, kind: number, count: number, total: number, longest: number]} Pauses
 * @typedef {"allocated" | "live" | "peak" | "promoted" | "cpu"} ViewName
 *
 * @typedef {object} Trace
 * @property {string} program
 * @property {number} rate
 * @property {number} started since the epoch
 * @property {number} skipped the time before a flight recorder's window, where the page begins
 * @property {number} peakTime
 * @property {number} shift from a time of the page to the same as a filter has it
 *
 * @typedef {object} Data
 * @property {Trace[]} traces
 * @property {ViewName} firstView
 * @property {0 | 1} filtered
 * @property {0 | 1} elided rare stacks have "…" for some of their frames
 * @property {0 | 1} served
 * @property {0 | 1} ownSites
 * @property {Option[]} options that made the filter
 * @property {[from: number, to: number]} bounds the filter's times
 * @property {string[]} paths
 * @property {import("./findings.js").Findings} findings
 * @property {{kind: TagKind, pid: string, id: string, name: string, value: string}[]} tags
 * @property {number} tagsLeftOut
 * @property {[innermost: number, ...tags: number[]][]} origins
 * @property {number} duration
 * @property {number} step the time that each point of `live`, `rss` and `pauses` covers
 * @property {number[]} live the highest figure at each point
 * @property {number[]} rss
 * @property {Pauses[]} pauses
 * @property {number} slice the time that each slice covers
 * @property {number} slices
 * @property {string[]} names
 * @property {[name: number, file: number, line: number, ...hints: number[]][]} frames hints are
 *   names of what was passed over below a site, by its blocks and by its CPU samples
 * @property {number[]} stacks a tree whose root is 0: for each node, how far before it its parent
 *   is, and its frame. In a large profile, rare callers have no lines
 * @property {Record<ViewName, Cell[]>} cells
 *
 * @typedef {{from: number, to: number}} Range slices, `to` not included
 * @typedef {{id: string, name: string, file: string, line: number, hints: string[]}} Frame
 * @typedef {[name: string, ...value: string[]]} Option of a command
 * @typedef {"process" | "thread" | "type" | "label"} TagKind
 * @typedef {{kind: TagKind, key: string, text: string, options: Option[], isOnAll: boolean}} Tag
 * @typedef {{samples: number, amount: number, objects: number, variance: number}} Weight
 * @typedef {Weight & {frame: Frame}} Site
 *
 * @typedef {object} View
 * @property {ViewName} name
 * @property {string} label
 * @property {string} heading of the column of amounts
 * @property {(amount: number) => string} format
 * @property {string} unit of amounts
 * @property {string} whole what the total is, over the whole run
 * @property {string} ranged what it is over a range
 *
 * @typedef {object} Choice
 * @property {View} view
 * @property {Range} range
 * @property {Range | undefined} base is subtracted
 * @property {Tag[]} tags only blocks that have them all count
 * @property {boolean} innermost
 *
 * @typedef {object} Selection
 * @property {Choice} choice
 * @property {Weight} total
 * @property {Site[]} sites
 * @property {Float64Array} own the amount at each stack, without what its callees add. With a
 *   base, it is the sum of the two ranges
 * @property {Float64Array} change the same, with the base subtracted
 */

/** Stands for the frames that outline.c left out of a rare stack. */
export const ELIDED = "…";
export const PAUSE_KINDS = ["minor", "slice", "major"];
/** @type {TagKind[]} */
export const TAG_KINDS = ["process", "thread", "type", "label"];

/** load() sets these.
 * @type {Data} */
export let data;
/** @type {Frame[]} */
export let frames;
/** @type {Tag[]} */
export let tags;
/** The stacks that end in an innermost site below an own one, by that stack and that frame.
 * @type {Map<number, number>} */
let extensions;

/** The normal quantile of a 95% interval. */
const Z = 1.959964;

const NO_WEIGHT = { samples: 0, amount: 0, objects: 0, variance: 0 };

const IN_BYTES = { heading: "Size", format: formatBytes, unit: "byte" };

/** @type {View[]} */
export const VIEWS = [
    {
        ...IN_BYTES,
        name: "allocated",
        label: "Allocated",
        whole: "allocated",
        ranged: "allocated in the range",
    },
    {
        ...IN_BYTES,
        name: "live",
        label: "Live",
        whole: "live at the end",
        ranged: "allocated in the range and live at its end",
    },
    {
        ...IN_BYTES,
        name: "peak",
        label: "Peak",
        whole: "live at the peak",
        ranged: "allocated in the range and live at the run's peak",
    },
    {
        ...IN_BYTES,
        name: "promoted",
        label: "Promoted",
        whole: "promoted to the old heap",
        ranged: "allocated in the range and promoted",
    },
    {
        heading: "Time",
        format: formatTime,
        unit: "nanosecond",
        name: "cpu",
        label: "CPU",
        whole: "of CPU time",
        ranged: "of CPU time in the range",
    },
];

/** A short name for a function, which is the same in every page. Two files may each have a function
 * of one name, so it is a hash of both.
 * @param {{name: string, file: string}} place */
export function functionId({ name, file }) {
    const text = `${name}\n${file}`;
    let [high, low] = [0x811c9dc5, 1];
    for (let i = 0; i < text.length; i++) {
        high = Math.imul(high ^ text.charCodeAt(i), 0x01000193);
        low = Math.imul(low + text.charCodeAt(i), 0x5bd1e995) ^ (low >>> 15);
    }
    return ((high >>> 0) * 2 ** 20 + (low >>> 12)).toString(36);
}

/** @param {Data["tags"][0]} tag
 * @returns {[key: string, text: string, ...options: Option[]]} */
function describeTag({ kind, pid, id, name, value }) {
    switch (kind) {
    case "process":
        return [pid, `${name.replace(/.*\//, "")} (${pid})`, ["process", pid]];
    case "thread":
        return [`${pid}.${id}`, `${name || "thread"} (${id})`, ["process", pid], ["thread", id]];
    case "type":
        return [`=${name}`, name, ["type", `^${name.replace(/[$()*+.?[\\^{|]/g, "\\$&")}$`]];
    default:
        return [`${name}=${value}`, `${name}=${value}`, ["label", `${name}=${value}`]];
    }
}

/** @param {string} text */
export function load(text) {
    data = JSON.parse(text);
    extensions = new Map();
    frames = data.frames.map(([name, file, line, ...hints]) => ({
        id: functionId({ name: data.names[name], file: data.names[file] }),
        name: data.names[name] || "<unknown>",
        file: data.names[file],
        line,
        hints: hints.map(hint => data.names[hint]),
    }));
    tags = data.tags.map((tag, number) => {
        const [key, label, ...options] = describeTag(tag);
        const isOnAll = data.origins.every(origin => origin.includes(number, 1));
        return { kind: tag.kind, key, text: label, options, isOnAll };
    });
}

export function hasBlocks() {
    return data.cells.allocated.length + data.cells.live.length > 0;
}

export function hasSamples() {
    return VIEWS.some(view => data.cells[view.name].length > 0);
}

/** @param {Range} range */
export function isWholeRun(range) {
    return range.from === 0 && range.to === data.slices;
}

/** A range as state.js has it. Its times stay put while a flight recorder's window moves on.
 * @param {Range} range */
export function rangeText({ from, to }) {
    const time = (/** @type {number} */ slice) => slice * data.slice + data.traces[0].shift;
    return `${from > 0 ? time(from) : ""}-${to < data.slices ? time(to) : ""}`;
}

/** The slices that cover such a range.
 * @param {string} text
 * @returns {Range} */
export function rangeOf(text) {
    const [, first, last] = text.match(/^(\d*)-(\d*)$/) || [];
    const slice = (/** @type {string} */ time) =>
        Math.min(Math.max((Number(time) - data.traces[0].shift) / data.slice, 0), data.slices);
    const from = first ? Math.floor(slice(first)) : 0;
    return { from, to: last ? Math.max(Math.ceil(slice(last)), from) : data.slices };
}

/** When a slice begins.
 * @param {number} slice */
export function sliceTime(slice) {
    return Math.min(slice * data.slice, data.duration);
}

/** @param {number} stack */
export function parentOf(stack) {
    return stack - data.stacks[2 * stack];
}

/** The innermost frame of a stack.
 * @param {number} stack */
export function frameOf(stack) {
    return frames[data.stacks[2 * stack + 1]];
}

/** A cell's stack, with its innermost site below the own one.
 * @param {Cell} cell */
function innermostStack(cell) {
    const [stack, [frame]] = [cell[0], data.origins[cell[7]]];
    if (frames[frame] === frameOf(stack)) {
        return stack;
    }
    const key = stack * frames.length + frame;
    const extended = extensions.get(key) || data.stacks.length / 2;
    if (!extensions.has(key)) {
        extensions.set(key, extended);
        data.stacks.push(extended - stack, frame);
    }
    return extended;
}

/** @param {Weight} weight
 * @param {Cell} cell
 * @param {number} sign */
function addCell(weight, cell, sign) {
    weight.samples += cell[3];
    weight.amount += sign * cell[4];
    weight.objects += sign * cell[5];
    weight.variance += cell[6];
}

/** 1 if a cell counts in a range, and else 0.
 * @param {Cell} cell
 * @param {Range} range */
function countIn([, born, died], { from, to }) {
    const lasts = died > data.slices ? to === data.slices : died >= to;
    return Number(born >= from && born < to && lasts);
}

/** Adds up the cells of a choice.
 * @param {Choice} choice
 * @returns {Selection} */
export function select(choice) {
    const { view, range, base } = choice;
    const wanted = choice.tags.map(tag => tags.indexOf(tag));
    const admitted = data.origins.map(origin => wanted.every(tag => origin.includes(tag, 1)));
    const cells = data.cells[view.name].filter(cell => admitted[cell[7]]);
    const stacks = cells.map(choice.innermost ? innermostStack : cell => cell[0]);

    const total = { ...NO_WEIGHT };
    const own = new Float64Array(data.stacks.length / 2);
    const change = new Float64Array(own.length);
    /** @type {Map<Frame, Site>} */
    const sites = new Map();
    cells.forEach((cell, i) => {
        const [added, taken] = [countIn(cell, range), base ? countIn(cell, base) : 0];
        own[stacks[i]] += (added + taken) * cell[4];
        // Where the ranges overlap, a cell cancels out, and so does its error.
        if (added !== taken) {
            const frame = frameOf(stacks[i]);
            const site = sites.get(frame) || { frame, ...NO_WEIGHT };
            sites.set(frame, site);
            addCell(site, cell, added - taken);
            addCell(total, cell, added - taken);
            change[stacks[i]] += (added - taken) * cell[4];
        }
    });
    return { choice, total, own, change, sites: [...sites.values()] };
}

/** The sites that hold the most over the run, with their live bytes as each slice begins.
 * @param {number} count
 * @returns {{frame: Frame, bytes: Float64Array}[]} */
export function largestHolders(count) {
    /** @type {Map<Frame, number>} */
    const held = new Map();
    const cells = data.cells.live.filter(([, , died]) => died <= data.slices);
    for (const [stack, born, died, , amount] of cells) {
        const frame = frameOf(stack);
        held.set(frame, (held.get(frame) || 0) + amount * (died - born));
    }
    const largest = [...held].sort((a, b) => b[1] - a[1]).slice(0, count);

    return largest.map(([frame]) => {
        const bytes = new Float64Array(data.slices + 2);
        for (const [stack, born, died, , amount] of cells) {
            if (frameOf(stack) === frame) {
                bytes[born + 1] += amount;
                bytes[died + 1] -= amount;
            }
        }
        for (let slice = 1; slice <= data.slices; slice++) {
            bytes[slice] += bytes[slice - 1];
        }
        return { frame, bytes: bytes.subarray(0, data.slices + 1) };
    });
}

/** Adds up the pauses that began from one time up to another.
 * @param {number} from
 * @param {number} to */
export function sumPauses(from, to) {
    const sum = { count: 0, total: 0, longest: 0 };
    for (const [point, , count, total, longest] of data.pauses) {
        if (point * data.step >= from && point * data.step < to) {
            sum.count += count;
            sum.total += total;
            sum.longest = Math.max(sum.longest, longest);
        }
    }
    return sum;
}

/** The 95% interval of an amount, as weight_interval() has it.
 * @param {{amount: number, variance: number}} weight
 * @returns {[low: number, high: number]} */
export function interval({ amount, variance }) {
    const shift = amount > 0 ? ((Z * Z) / 2) * (variance / amount) : 0;
    const half = Math.sqrt(Z * Z * variance + shift * shift);
    return [amount + shift - half, amount + shift + half];
}

/** Half the width of the interval, as a fraction of the amount.
 * @param {{amount: number, variance: number}} weight */
export function relativeError(weight) {
    const [low, high] = interval(weight);
    return weight.amount > 0 ? (high - low) / 2 / weight.amount : 0;
}

/** Half the width of the interval of a difference.
 * @param {Weight} weight */
export function marginOf(weight) {
    return Z * Math.sqrt(weight.variance);
}
