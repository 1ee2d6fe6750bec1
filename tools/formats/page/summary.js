/* The head of the page: what was recorded, and the figures of the whole run. */
import { optionsText } from "./command.js";
import { byId, element } from "./dom.js";
import { formatBytes, formatError, formatShare, formatTime, plural } from "./format.js";
import { VIEWS, data, hasSamples, rangeOf, relativeError, select, sumPauses } from "./profile.js";

const NAMED_PROGRAMS = 3;
const NO_SAMPLES = "Nothing was sampled.";

function showOrigin() {
    const names = data.traces.map(trace => trace.program.replace(/.*\//, "") || "<unknown>");
    const programs = [...new Set(names)];
    const rest = programs.splice(NAMED_PROGRAMS).length;
    const title = programs.join(", ") + (rest > 0 ? ` and ${rest} more` : "");
    byId("program").textContent = title;
    document.title = `${title} · memgc`;

    const [{ started, skipped, rate }] = data.traces;
    const date = new Date(started / 1e6).toJSON();
    byId("origin").textContent = [
        date && `${date.slice(0, 10)} ${date.slice(11, 16)} UTC`,
        data.traces.length > 1
            ? `${data.traces.length} traces added up`
            : rate > 0 && `one sample in ${plural(Math.round(1 / rate), "word")}`,
        skipped > 0 && `the first ${formatTime(skipped)} were not kept`,
        data.options.length > 0 && optionsText(data.options),
        data.filtered && "filters leave the timeline's totals, RSS and pauses alone",
    ].filter(Boolean).join(" · ");
}

/** @param {import("./findings.js").Ending} ending */
function describeEnding({ program, pid, killed, number, signal }) {
    const how = killed
        ? `was killed by ${signal ? `SIG${signal}` : `signal ${number}`}`
        : `exited with status ${number}`;
    return `${program} (process ${pid}) ${how}.`;
}

function showWarnings() {
    const found = data.findings;
    const unnamed = found.badEndings - found.endings.length;
    const warnings = [
        found.incomplete > 0 && !data.served &&
            "A trace is cut short or damaged. This is what could be read.",
        found.droppedSamples > 0 && "The recording dropped " +
            `${plural(found.droppedSamples, "sample")}, so totals may be low.`,
        found.droppedEvents > 0 &&
            `The recording dropped ${plural(found.droppedEvents, "other event")}.`,
        found.unrecorded > 0 && `Processes that were not recorded: ${found.unrecorded}.`,
        found.removed > 0 && `--max-size removed ${plural(found.removed, "trace")}.`,
        found.cutStacks > 0 &&
            `The outer frames of ${plural(found.cutStacks, "stack")} are missing.`,
        found.attached > 0 && "Blocks from before the attach are unknown.",
        found.unseen > 0 && `${formatBytes(found.unseen)} of the peak RSS came from an allocator ` +
            "that memgc cannot see, or straight from mmap.",
        ...found.refusals.map(([pid, why]) => `Process ${pid} gave no snapshot: ${why}.`),
        ...found.endings.map(describeEnding),
        unnamed > 0 && `${unnamed} more failed or were killed.`,
        !hasSamples() && !found.heap &&
            (data.filtered ? "No sample passes the filters." : NO_SAMPLES),
        ...found.notes,
    ];
    byId("warnings").replaceChildren(
        ...warnings.flatMap(warning => (warning ? element("p", "", warning) : [])));
}

/** @param {number} live
 * @param {number} peak */
function describeLive(live, peak) {
    const { endedLive, young } = data.findings;
    if (endedLive > 0) {
        return `${formatBytes(endedLive)} in ended processes`;
    }
    return young > 0
        ? `${formatBytes(young)} may be young garbage`
        : `${formatShare(live, peak)} of the peak`;
}

/** @param {string} title
 * @param {(Node | string)[]} figure
 * @param {string} note */
function addFigure(title, figure, note) {
    const parts = [
        element("dt", "", title),
        element("dd", "figure", ...figure),
        element("dd", "quiet", note),
    ];
    byId("summary").append(element("div", "", ...parts));
}

/** @param {import("./profile.js").Weight} weight */
function estimate(weight) {
    const error = formatError(relativeError(weight));
    return [formatBytes(weight.amount), " ", element("small", "", error)];
}

/** @param {import("./findings.js").Heap} heap */
function showSnapshot({ live, lost, unreached, free, resident, unsearched }) {
    addFigure("Searched", [formatBytes(resident - unsearched)], `of ${formatBytes(resident)}`);
    addFigure("In use", [formatBytes(live)], "in the heap's blocks");
    addFigure("Free", [formatBytes(free)], "inside the heap");
    addFigure("Lost", [formatBytes(lost)],
        unreached > 0 ? `and ${formatBytes(unreached)} may be` : "of what was searched");
}

export function showSummary() {
    showOrigin();
    showWarnings();
    byId("summary").replaceChildren();
    if (data.findings.heap && data.traces.every(trace => trace.rate === 0)) {
        showSnapshot(data.findings.heap);
        return;
    }

    const [allocated, live, peak, promoted] = VIEWS.map(view =>
        select({ view, range: rangeOf(""), base: undefined, tags: [], innermost: false }).total);
    const peakTime = formatTime(data.traces[0].peakTime);
    const perSecond = formatBytes((allocated.amount * 1e9) / data.duration);
    addFigure("Duration", [formatTime(data.duration)], plural(allocated.samples, "sample"));
    addFigure("Allocated", estimate(allocated), `${perSecond} a second`);
    // The two are separate estimates, and the peak cannot be the less.
    const highest = data.findings.endedLive === 0 && live.amount > peak.amount ? live : peak;
    addFigure("Peak", estimate(highest),
        data.traces.every(trace => trace.peakTime === data.traces[0].peakTime)
            ? `at ${peakTime}`
            : "the sum of each trace's");
    addFigure("Live at the end", estimate(live), describeLive(live.amount, highest.amount));
    if (promoted.samples > 0) {
        addFigure("Promoted", estimate(promoted),
            `${formatShare(promoted.amount, allocated.amount)} of allocated`);
    }

    const pauses = sumPauses(0, Infinity);
    if (pauses.count > 0) {
        const share = formatShare(data.findings.pausedShare, 1);
        addFigure("Paused", [share, " ", element("small", "", "of the time")],
            `${plural(pauses.count, "pause")}, up to ${formatTime(pauses.longest)}`);
    }
}
