// JSON without loss. JSON.parse would round 18446744073709551615, turn 1.0 into
// 1 and reorder keys, so payloads are cut out of a reply as text.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/gs;
const PAYLOADS = new Set(["data", "result", "checkpoint"]);

const opens = (token) => token === "{" || token === "[";
const closes = (token) => token === "}" || token === "]";

/**
 * Parses a reply of the API. A value is left as its JSON text if keepText(key,
 * parentKey) holds; an integer too large for a Number becomes a BigInt.
 */
export function parse(text, keepText = (key) => PAYLOADS.has(key)) {
  const tokens = text.matchAll(TOKEN);
  let token, start, previousEnd;

  function advance() {
    const taken = token;
    previousEnd = start + token?.length;
    const match = tokens.next().value;
    [token, start] = [match?.[0], match?.index];
    return taken;
  }

  function take() {
    if (token === undefined) throw new SyntaxError("The reply was cut short.");
    return advance();
  }

  function source() {
    const from = start;
    let depth = 0;
    do {
      const taken = take();
      depth += opens(taken) - closes(taken);
    } while (depth > 0);
    return text.slice(from, previousEnd);
  }

  function value(key, parentKey) {
    if (keepText(key, parentKey)) return source();
    const first = take();
    if (!opens(first)) return scalar(first);
    const container = first === "[" ? [] : Object.create(null);
    while (!closes(token)) {
      const name = first === "[" ? container.length : JSON.parse(take());
      if (token === ":") take();
      container[name] = value(name, key);
      if (token === ",") take();
    }
    take();
    return container;
  }

  advance();
  return value();
}

function scalar(token) {
  const value = JSON.parse(token);
  return /^-?\d+$/.test(token) && !Number.isSafeInteger(value) ? BigInt(token) : value;
}

/** Yields the [kind, text] pieces of indented JSON. No token is respelled. */
export function* indent(text) {
  const tokens = text.match(TOKEN) ?? [];
  let depth = 0;
  const newline = () => "\n" + "  ".repeat(depth);
  for (const [i, token] of tokens.entries()) {
    if (opens(token)) {
      depth++;
      yield ["", closes(tokens[i + 1]) ? token : token + newline()];
    } else if (closes(token)) {
      depth--;
      yield ["", opens(tokens[i - 1]) ? token : newline() + token];
    } else if (token === "," || token === ":") {
      yield ["", token + (token === "," ? newline() : " ")];
    } else if (token.startsWith('"')) {
      yield [tokens[i + 1] === ":" ? "key" : "string", token];
    } else {
      yield ["literal", token];
    }
  }
}
