/* What the reader has chosen. It lives in the URL's fragment, so that a reload, a link and Back all
 * work, and it holds no index into the data, so that it outlasts an update. */

/** An empty text is each member's default. */
const DEFAULTS = {
    view: "",
    /** "FROM-TO", in nanoseconds since the run began. An end that is left out is the run's. */
    range: "",
    /** The range that is subtracted. */
    base: "",
    search: "",
    /** "up", or from the top down. */
    direction: "",
    /** The id of a function that the graph starts from, wherever it occurs. */
    focus: "",
    /** With `focus`: only the stacks whose site is this line of it. */
    line: "",
    /** Ids with dots between them: a path down from where the graph starts. */
    zoom: "",
    /** "innermost", or the sites that the page was made with. */
    site: "",
    process: "",
    thread: "",
    type: "",
    label: "",
    /** A column of the table, after a minus sign if the order is not its usual one. */
    sort: "",
};

/** @typedef {typeof DEFAULTS} State */

const KEYS = /** @type {(keyof State)[]} */ (Object.keys(DEFAULTS));
/** Browsers refuse to rewrite the URL as often as a drag would. */
const GESTURE_MS = 400;

/** @type {State} */
export const state = { ...DEFAULTS };

/** @type {() => void} */
let onChange = () => undefined;
let lastGesture = "";
let timer = 0;
let unwritten = false;

function fragment() {
    const chosen = KEYS.filter(key => state[key]).map(key => [key, state[key]]);
    return `#${new URLSearchParams(chosen)}`;
}

function readFragment() {
    const found = new URLSearchParams(location.hash.slice(1));
    KEYS.forEach(key => (state[key] = found.get(key) || ""));
    lastGesture = "";
    unwritten = false;
}

function flush() {
    if (unwritten) {
        history.replaceState(null, "", fragment());
    }
    unwritten = false;
    timer = 0;
}

/** Changes that follow one another under one gesture's name are one step for Back.
 * @param {Partial<State>} changes */
export function change(changes, gesture = "") {
    if (KEYS.every(key => !(key in changes) || changes[key] === state[key])) {
        return;
    }
    const goesOn = gesture !== "" && gesture === lastGesture;
    if (!goesOn) {
        clearTimeout(timer);
        flush();
    }
    Object.assign(state, changes);
    lastGesture = gesture;
    if (goesOn) {
        unwritten = true;
        timer = timer || setTimeout(flush, GESTURE_MS);
    } else {
        history.pushState(null, "", fragment());
    }
    onChange();
}

export function endGesture() {
    clearTimeout(timer);
    flush();
    lastGesture = "";
}

/** Like change(), but all else goes back to its default.
 * @param {Partial<State>} choices */
export function startOver(choices) {
    change({ ...DEFAULTS, ...choices });
}

/** The change that makes the zoomed function the start of the graph, over all its occurrences. A
 * path means nothing in another direction, and may lead nowhere in another view.
 * @returns {Partial<State>} */
export function widenedZoom() {
    return state.zoom ? { focus: state.zoom.split(".").pop(), line: "", zoom: "" } : {};
}

/** @param {() => void} listener is called after every change */
export function followState(listener) {
    onChange = listener;
    readFragment();
    addEventListener("popstate", () => {
        readFragment();
        onChange();
    });
}
