// JSON without loss. JSON.parse would round 18446744073709551615, turn 1.0 into
// 1 and reorder keys, so payloads are cut out of a reply as text.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\],:]|[^\s"{}[\],:]+/gs;
// Finding a container's end needs only these tokens, which is much faster for a large one.
const STRING_OR_BRACKET = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]/gs;
const PAYLOADS = new Set(["data", "result", "checkpoint"]);

const opens = (token) => token === "{" || token === "[";
const closes = (token) => token === "}" || token === "]";

/**
 * Parses a reply of the API. A value is left as its JSON text if keepText(key,
 * parentKey) holds; an integer too large for a Number becomes a BigInt.
 */
export function parse(text, keepText = (key) => PAYLOADS.has(key)) {
  let end = 0;

  function find(pattern) {
    pattern.lastIndex = end;
    const match = pattern.exec(text);
    if (!match) throw new SyntaxError("The reply was cut short.");
    end = pattern.lastIndex;
    return match[0];
  }

  function source(first) {
    const start = end - first.length;
    for (let depth = Number(opens(first)); depth > 0; ) {
      const token = find(STRING_OR_BRACKET);
      depth += opens(token) - closes(token);
    }
    return text.slice(start, end);
  }

  function value(first, key, parentKey) {
    if (keepText(key, parentKey)) return source(first);
    if (!opens(first)) return scalar(first);
    const container = first === "[" ? [] : Object.create(null);
    for (let token = find(TOKEN); !closes(token); token = find(TOKEN)) {
      if (token === ",") continue;
      if (first === "[") {
        container.push(value(token, container.length, key));
      } else {
        const name = JSON.parse(token);
        find(TOKEN); // the colon
        container[name] = value(find(TOKEN), name, key);
      }
    }
    return container;
  }

  return value(find(TOKEN));
}

function scalar(token) {
  const value = JSON.parse(token);
  return /^-?\d+$/.test(token) && !Number.isSafeInteger(value) ? BigInt(token) : value;
}

/**
 * Yields the [kind, text] pieces of the characters from..to of a JSON text that has no spaces
 * between its tokens. No token is respelled. If indented is set, line breaks and spaces are added.
 */
export function* pieces(text, from, to, indented) {
  // A cut never falls between the two halves of a character.
  const cut = (at) => (text.codePointAt(at - 1) > 0xffff ? at + 1 : at);
  let depth = 0;
  const newline = () => `\n${"  ".repeat(depth)}`;
  TOKEN.lastIndex = 0; // matchAll begins where parse left it.
  for (const { 0: token, index } of text.matchAll(TOKEN)) {
    const end = index + token.length;
    depth += opens(token) - closes(token);
    if (index >= to) return;
    if (end <= from) continue;
    const shown = text.slice(Math.max(index, cut(from)), Math.min(end, cut(to)));
    if (token[0] === '"') yield [text[end] === ":" ? "key" : "string", shown];
    else if (!"{}[],:".includes(token)) yield ["literal", shown];
    else if (!indented) yield ["", token];
    else if (opens(token)) yield ["", closes(text[end]) ? token : token + newline()];
    else if (closes(token)) yield ["", opens(text[index - 1]) ? token : newline() + token];
    else yield ["", token + (token === "," ? newline() : " ")];
  }
}
