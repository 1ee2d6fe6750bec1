/* Places in the source, laid out so that the line number is the last thing to be cut off. */
import { element } from "./dom.js";

/** @typedef {{name: string, file: string, line?: number}} Place */

/** @param {Place} place */
export function sourceOf({ file, line }) {
    return line ? `${file}:${line}` : file;
}

/** @param {string} text
 * @param {number | undefined} line */
export function withLine(text, line) {
    return element("span", "place",
        element("span", "cut", text), element("span", "", line ? `:${line}` : ""));
}

/** The file's own name and the line. The folders are in the title.
 * @param {Place} place */
export function sourceElement(place) {
    const made = withLine(place.file.replace(/.*\//, ""), place.line);
    made.title = sourceOf(place);
    return made;
}

/** A function's name, which is shown whole while it has the keyboard's focus.
 * @param {Place} place
 * @param {string} key by which the focus finds it again after a redraw
 * @param {() => void} onPick */
export function nameButton(place, key, onPick) {
    const button = element("button", "name", place.name || "<unknown>");
    button.title = place.name;
    button.dataset.key = key;
    button.addEventListener("click", onPick);
    return button;
}

/** @param {Place} place
 * @param {string} key
 * @param {() => void} onPick */
export function placeLink(place, key, onPick) {
    return element("span", "link", nameButton(place, key, onPick), " ", sourceElement(place));
}
