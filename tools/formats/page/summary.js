/* The head of the page: what was recorded, and the figures of the whole run. */
import { byId, element } from "./dom.js";
import { formatBytes, formatError, formatShare, formatTime, plural } from "./format.js";
import { VIEWS, WHOLE_RUN, data, hasSamples, relativeError, select, sumPauses } from "./profile.js";

const NAMED_PROGRAMS = 3;
const NO_SAMPLES = "Nothing was sampled. A higher rate finds smaller amounts of allocation.";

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
        data.filtered && "filtered, but for the timeline's totals",
    ].filter(Boolean).join(" · ");
}

function showWarnings() {
    const warnings = [
        data.incomplete > 0 && "A trace was cut short or damaged. This is what could be read.",
        data.droppedSamples > 0 &&
            `The recording dropped ${plural(data.droppedSamples, "sample")}, so totals may be low.`,
        !hasSamples() && (data.filtered ? "No sample passes the filters." : NO_SAMPLES),
        ...data.notes,
    ];
    for (const warning of warnings) {
        if (warning) {
            byId("warnings").append(element("p", "", warning));
        }
    }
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

export function showSummary() {
    showOrigin();
    showWarnings();

    const [allocated, live, peak, promoted] = VIEWS.map(view => select(view, WHOLE_RUN).total);
    const peakTime = formatTime(data.traces[0].peakTime);
    const perSecond = formatBytes((allocated.amount * 1e9) / data.duration);
    addFigure("Duration", [formatTime(data.duration)], plural(allocated.samples, "sample"));
    addFigure("Allocated", estimate(allocated), `${perSecond} a second`);
    addFigure("Peak", estimate(peak),
        data.traces.every(trace => trace.peakTime === data.traces[0].peakTime)
            ? `at ${peakTime}`
            : "the sum of each trace's");
    addFigure("Live at the end", estimate(live),
        `${formatShare(live.amount, peak.amount)} of the peak`);
    if (promoted.samples > 0) {
        addFigure("Promoted", estimate(promoted),
            `${formatShare(promoted.amount, allocated.amount)} of allocated`);
    }

    const pauses = sumPauses(0, Infinity);
    if (pauses.count > 0) {
        const share = [formatShare(data.pausedShare, 1), " ", element("small", "", "of the time")];
        addFigure("Paused", share,
            `${plural(pauses.count, "pause")}, up to ${formatTime(pauses.longest)}`);
    }
}
