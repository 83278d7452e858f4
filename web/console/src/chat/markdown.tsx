import MarkdownIt, { type Token } from "markdown-it";
import { type ComponentChild, h } from "preact";
import { useMemo } from "preact/hooks";

const parser = new MarkdownIt({ html: false, breaks: true, linkify: true, maxNesting: 20 });
parser.validateLink = (url) => /^(https?:\/\/|mailto:)/i.test(url);

/** Draws Markdown as elements made from the parser's tokens. No string is ever read as markup. */
export function Markdown({ text }: { text: string }) {
  return useMemo(() => <div class="markdown">{nest(parser.parse(text, {}).values())}</div>, [text]);
}

/** Reads tokens up to the one that closes the current element. */
function nest(tokens: Iterator<Token, undefined>, depth = 0): ComponentChild[] {
  const children: ComponentChild[] = [];
  // Emphasis can nest without limit, which the stack cannot: elements past this depth give only their text.
  let flattened = 0;
  for (let token = tokens.next().value; token; token = tokens.next().value) {
    if (token.nesting === 0) children.push(leaf(token));
    else if (token.nesting === -1 && flattened-- === 0) break;
    else if (token.nesting === 1 && depth >= 24) flattened++;
    else if (token.nesting === 1) children.push(element(token, nest(tokens, depth + 1)));
  }
  return children;
}

function element(token: Token, children: ComponentChild[]): ComponentChild {
  if (token.hidden) return children;
  switch (token.tag) {
    case "a":
      return link(token.attrGet("href"), children);
    case "ol":
      return <ol start={Number(token.attrGet("start") ?? 1)}>{children}</ol>;
    case "th":
    case "td":
      return h(token.tag, { style: { textAlign: String(token.attrGet("style")).split(":")[1] } }, children);
    default:
      return h(token.tag, null, children);
  }
}

function leaf(token: Token): ComponentChild {
  switch (token.type) {
    case "inline":
      return nest((token.children ?? []).values());
    case "code_inline":
      return <code>{token.content}</code>;
    case "fence":
    case "code_block":
      return <pre>{token.content}</pre>;
    case "softbreak":
    case "hardbreak":
    case "hr":
      return h(token.tag, null);
    case "image":
      // Loading it would send its address, and whatever a model put into that, to a stranger.
      return link(token.attrGet("src"), token.content || token.attrGet("src"));
    default:
      return token.content;
  }
}

function link(address: string | number | null, children: ComponentChild): ComponentChild {
  const href = String(address ?? "");
  if (!parser.validateLink(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noopener noreferrer nofollow">
      {children}
    </a>
  );
}
