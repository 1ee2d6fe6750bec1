/* Stacks merged by function, down to their callees or up to their callers.
 *
 * A call finds its children only when asked, so the cost follows what is on the screen. A function
 * that calls itself is one call. Nothing here recurses: stacks can be deeper than JavaScript's.
 */
import { frameOf, parentOf } from "./profile.js";

/**
 * @typedef {import("./profile.js").Frame} Frame
 * @typedef {import("./profile.js").Selection} Selection
 * @typedef {[stack: number, amount: number, change: number]} Member
 * @typedef {(member: Member) => Member[]} Step what follows a member, in the tree's direction
 */

export class Call {
    /** @param {Call | undefined} parent
     * @param {{id: string, name: string, file: string}} frame
     * @param {Step} step */
    constructor(parent, frame, step) {
        this.parent = parent;
        this.id = frame.id;
        this.name = frame.name;
        this.file = frame.file;
        this.step = step;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
        /** The amount that lies to its left in the graph. */
        this.offset = 0;
        this.amount = 0;
        this.change = 0;
        /** @type {Member[]} */
        this.members = [];
        /** @type {Call[] | undefined} */
        this.found = undefined;
    }

    /** Largest first.
     * @returns {Call[]} */
    get children() {
        return this.found || this.adopt(this.members.flatMap(this.step));
    }

    /** Groups members into children.
     * @param {Member[]} members is used up */
    adopt(members) {
        /** @type {Map<string, Call>} */
        const calls = new Map();
        for (let member; (member = members.pop());) {
            const frame = frameOf(member[0]);
            if (frame.id === this.id) {
                this.step(member).forEach(next => members.push(next));
                continue;
            }
            const call = calls.get(frame.id) || new Call(this, frame, this.step);
            calls.set(frame.id, call);
            call.members.push(member);
            call.amount += member[1];
            call.change += member[2];
        }

        this.found = [...calls.values()].sort((a, b) => b.amount - a.amount);
        let offset = this.offset;
        for (const call of this.found) {
            call.offset = offset;
            offset += call.amount;
        }
        return this.found;
    }

    /** Its lines, with those that weigh most first: ":7, 9". */
    get lines() {
        const MOST_LINES = 4;
        /** @type {Map<number, number>} */
        const amounts = new Map();
        for (const [stack, amount] of this.members) {
            const { line } = frameOf(stack);
            amounts.set(line, (amounts.get(line) || 0) + amount);
        }
        const lines = [...amounts].sort((a, b) => b[1] - a[1]).map(([line]) => line)
            .filter(Boolean).slice(0, MOST_LINES);
        const rest = lines.length < amounts.size ? ", …" : "";
        return lines.length > 0 ? `:${lines.join(", ")}${rest}` : "";
    }

    /** The ids from the root's child down to this call. */
    get path() {
        const ids = [];
        for (let call = /** @type {Call} */ (this); call.parent; call = call.parent) {
            ids.push(call.id);
        }
        return ids.reverse();
    }

    /** The call at the end of a path, if it has one.
     * @param {string[]} path */
    follow(path) {
        /** @type {Call | undefined} */
        let call = this;
        for (const id of path) {
            call = call && call.children.find(other => other.id === id);
        }
        return call;
    }
}

/** @type {Step} */
function callerOf([stack, amount, change]) {
    const parent = parentOf(stack);
    return parent > 0 ? [[parent, amount, change]] : [];
}

/** A selection's stacks, each with what its callees add. */
export class Totals {
    /** @param {Selection} selection */
    constructor(selection) {
        const { own, change } = this.selection = selection;
        this.amounts = own.slice();
        this.changes = change.slice();
        this.firstChild = new Int32Array(own.length);
        this.nextSibling = new Int32Array(own.length);
        for (let stack = own.length - 1; stack > 0; stack--) {
            if (this.amounts[stack] > 0) {
                const parent = parentOf(stack);
                this.amounts[parent] += this.amounts[stack];
                this.changes[parent] += this.changes[stack];
                this.nextSibling[stack] = this.firstChild[parent];
                this.firstChild[parent] = stack;
            }
        }
    }

    /** @param {number} stack */
    callees(stack) {
        /** @type {Member[]} */
        const members = [];
        for (let child = this.firstChild[stack]; child > 0; child = this.nextSibling[child]) {
            members.push([child, this.amounts[child], this.changes[child]]);
        }
        return members;
    }

    /** The occurrences of some functions that are not below another of the same function. Each
     * stack that has the function counts in exactly one of them.
     * @param {(id: string) => boolean} isWanted */
    outermost(isWanted) {
        /** @type {Member[]} */
        const members = [];
        const open = new Set();
        /** A stack to enter, or the id of a function to leave.
         * @type {(number | string)[]} */
        const work = this.callees(0).map(([stack]) => stack);
        for (let next; (next = work.pop());) {
            if (typeof next === "string") {
                open.delete(next);
                continue;
            }
            const { id } = frameOf(next);
            if (isWanted(id) && !open.has(id)) {
                members.push([next, this.amounts[next], this.changes[next]]);
                open.add(id);
                work.push(id);
            }
            for (let child = this.firstChild[next]; child > 0; child = this.nextSibling[child]) {
                work.push(child);
            }
        }
        return members;
    }

    /** @param {(frame: Frame) => boolean} isWanted */
    sites(isWanted) {
        const { own, change } = this.selection;
        /** @type {Member[]} */
        const members = [];
        own.forEach((amount, stack) => {
            if (amount > 0 && isWanted(frameOf(stack))) {
                members.push([stack, amount, change[stack]]);
            }
        });
        return members;
    }

    /** The root stands for the whole selection, though its children may be only a part.
     * @param {{direction: string, focus: string, line: string}} shape as in state.js */
    tree({ direction, focus, line }) {
        const up = direction === "up";
        /** @type {Step} */
        const step = up ? callerOf : ([stack]) => this.callees(stack);
        const root = new Call(undefined, { id: "", name: "all", file: "" }, step);
        root.amount = this.amounts[0];
        root.change = this.changes[0];
        if (!focus) {
            root.adopt(up ? this.sites(() => true) : this.callees(0));
        } else if (up && line) {
            root.adopt(this.sites(frame => frame.id === focus && String(frame.line) === line));
        } else {
            root.adopt(this.outermost(id => id === focus));
        }
        return root;
    }
}
