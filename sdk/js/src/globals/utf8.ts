// UTF-8 by way of the engine's native conversions, which are many times faster than a loop in its
// interpreter. A binary string has one character for each byte.

declare function atob(base64: string): string;
declare function btoa(binary: string): string;
declare function escape(text: string): string;
declare function unescape(text: string): string;
const Base64Array = Uint8Array as unknown as { fromBase64(base64: string): Uint8Array };

/** Percent-encoding triples the size of what is in flight. */
const PIECE_BYTES = 1 << 16;
const TAIL = "[\x80-\xbf]";
const FIRST_TWO_OF_THREE = `\xe0[\xa0-\xbf]|\xed[\x80-\x9f]|[\xe1-\xec\xee\xef]${TAIL}`;
const FIRST_TWO_OF_FOUR = `\xf0[\x90-\xbf]|\xf4[\x80-\x8f]|[\xf1-\xf3]${TAIL}`;
const WHOLE =
  `[\xc2-\xdf]${TAIL}|(?:${FIRST_TWO_OF_THREE})${TAIL}|(?:${FIRST_TWO_OF_FOUR})${TAIL}{2}`;
const BEGUN = `(?:${FIRST_TWO_OF_FOUR})${TAIL}?|${FIRST_TWO_OF_THREE}|[\xc2-\xf4]`;
const SEQUENCE = new RegExp(`(${WHOLE})|${BEGUN}|[\x80-\xff]`, "g");
const UNFINISHED = new RegExp(`(?:${BEGUN})$`);
const REPLACEMENT = "\xef\xbf\xbd";

export class TextEncoder {
  readonly encoding = "utf-8";

  encode(text = ""): Uint8Array {
    return Base64Array.fromBase64(btoa(unescape(encodeURIComponent(text.toWellFormed()))));
  }
}

export class TextDecoder {
  readonly encoding = "utf-8";
  readonly fatal: boolean;
  readonly ignoreBOM: boolean;
  #unfinished = "";
  #started = false;

  constructor(label = "utf-8", options: { fatal?: boolean; ignoreBOM?: boolean } = {}) {
    if (!/^utf-?8$/i.test(label)) throw new RangeError(`only UTF-8 can be decoded, not ${label}`);
    this.fatal = options.fatal ?? false;
    this.ignoreBOM = options.ignoreBOM ?? false;
  }

  decode(
    input: ArrayBuffer | ArrayBufferView = new ArrayBuffer(0),
    { stream = false }: { stream?: boolean } = {},
  ): string {
    const bytes = ArrayBuffer.isView(input)
      ? new Uint8Array(input.buffer, input.byteOffset, input.byteLength)
      : new Uint8Array(input);
    const pieces: string[] = [];
    for (let at = 0; at < bytes.length; at += PIECE_BYTES) {
      const piece = bytes.subarray(at, at + PIECE_BYTES) as unknown as { toBase64(): string };
      const binary = this.#unfinished + atob(piece.toBase64());
      this.#unfinished = UNFINISHED.exec(binary.slice(-3))?.[0] ?? "";
      pieces.push(this.#convert(binary.slice(0, binary.length - this.#unfinished.length)));
    }
    const [started, rest] = [this.#started, stream ? "" : this.#unfinished];
    if (!stream) this.#unfinished = "";
    this.#started = stream && (started || pieces.some((piece) => piece !== ""));
    const text = pieces.join("") + this.#convert(rest);
    return !started && !this.ignoreBOM && text.startsWith("\ufeff") ? text.slice(1) : text;
  }

  #convert(binary: string): string {
    try {
      return decodeURIComponent(escape(binary));
    } catch {
      if (this.fatal) throw new TypeError("the bytes are not UTF-8");
      const mended = binary.replace(SEQUENCE, (_, whole?: string) => whole ?? REPLACEMENT);
      return decodeURIComponent(escape(mended));
    }
  }
}
