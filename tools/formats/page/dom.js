/* Building the document. Names from a trace only ever become text nodes. */

/** @param {string} id */
export function byId(id) {
    const found = document.getElementById(id);
    if (!found) {
        throw new Error(`the page has no #${id}`);
    }
    return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
    const made = document.createElement(tag);
    if (className) {
        made.className = className;
    }
    made.append(...children);
    return made;
}

/** A fraction as a CSS length.
 * @param {number} fraction */
export function cssPercent(fraction) {
    return `${(100 * fraction).toFixed(4)}%`;
}

/** Fills a radio group and returns its buttons. The first is checked.
 * @template {{label: string}} Option
 * @param {string} id
 * @param {Option[]} options
 * @param {(option: Option) => void} onChoose */
export function radioGroup(id, options, onChoose) {
    return options.map((option, index) => {
        const input = element("input", "");
        Object.assign(input, { type: "radio", name: id, checked: index === 0 });
        input.addEventListener("change", () => onChoose(option));
        byId(id).append(element("label", "", input, element("span", "", option.label)));
        return input;
    });
}

/** Shows lines of text beside the pointer, inside the window.
 * @param {MouseEvent} event
 * @param {string[]} lines */
export function showTooltip(event, lines) {
    const gap = 14;
    const tooltip = byId("tooltip");
    tooltip.replaceChildren(...lines.filter(Boolean).map(line => element("div", "", line)));
    tooltip.hidden = false;

    const { clientWidth, clientHeight } = document.documentElement;
    const left = Math.min(event.clientX + gap, clientWidth - tooltip.offsetWidth - gap);
    const fitsBelow = event.clientY + gap + tooltip.offsetHeight < clientHeight;
    const top = event.clientY + (fitsBelow ? gap : -gap - tooltip.offsetHeight);
    Object.assign(tooltip.style, { left: `${Math.max(left, 0)}px`, top: `${top}px` });
}

export function hideTooltip() {
    byId("tooltip").hidden = true;
}
