/* The little of Node.js that the tests use. Not every build of Node.js comes with its types. */

declare const process: {
    env: Record<string, string | undefined>;
    getuid(): number;
};

declare module "node:assert/strict" {
    export function deepEqual<T>(actual: T, expected: T): void;
    export function equal<T>(actual: T, expected: T): void;
    export function match(text: string, pattern: RegExp): void;
    export function notEqual<T>(actual: T, expected: T): void;
    export function ok(value: unknown, message?: string): asserts value;
}

declare module "node:child_process" {
    interface Pipe {
        write(text: string): void;
        setEncoding(encoding: "utf8"): Pipe;
        on(event: "data", listener: (text: string) => void): void;
    }
    export function spawn(program: string, args: string[], options: object): { stdio: Pipe[] };
    export function execFileSync(program: string, args: string[], options: object): string;
}

declare module "node:events" {
    export function once(emitter: object, event: string): Promise<unknown[]>;
}

declare module "node:fs" {
    export function existsSync(path: string): boolean;
    export function readFileSync(path: string, encoding: "utf8"): string;
    export function statSync(path: string): { size: number };
}

declare module "node:url" {
    export function pathToFileURL(path: string): URL;
}

declare module "node:http" {
    interface Response {
        writeHead(status: number, headers: object): Response;
        end(body: string): void;
    }
    export function createServer(answer: (request: { url: string }, response: Response) => void): {
        listen(port: number, host: string): void;
        address(): { port: number };
        close(): void;
    };
}
