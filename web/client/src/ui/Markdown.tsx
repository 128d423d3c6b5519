import { Lexer, type MarkedToken, type Token, type Tokens } from "marked";
import { createElement, Fragment, memo, type ReactNode } from "react";
import { useText } from "../config.ts";
import { CopyButton, Guard, Scroller } from "./controls.tsx";
import { Isolated } from "./Isolated.tsx";

const entities = new Map<string, string>();

/** Resolves `&amp;` and its kind. The parser is only ever given one such name. */
function decode(text: string): string {
  return text.replace(/&\w+;/g, (entity) => {
    const known = entities.get(entity) ?? new DOMParser().parseFromString(entity, "text/html").body.textContent;
    entities.set(entity, known);
    return known;
  });
}

/** Web and mail addresses, and paths of this site. */
const isSafeLink = (href: string): boolean => /^(https?:\/\/|mailto:|#|\/(?![/\\\s]))/i.test(href);

function all(tokens: Token[]): ReactNode {
  return createElement(Fragment, null, ...tokens.map((token) => one(token as MarkedToken)));
}

/** HTML and images stay text: a model that has read an outside page must not make the browser send a request. */
function one(token: MarkedToken): ReactNode {
  switch (token.type) {
    case "text":
      return token.tokens ? all(token.tokens) : decode(token.text);
    case "escape":
      return token.text;
    case "paragraph":
      return <p dir="auto">{all(token.tokens)}</p>;
    case "heading":
      // An answer sits inside the page's outline, so its headings all take one level, and differ only in size.
      return (
        <h2 dir="auto" data-depth={token.depth}>
          {all(token.tokens)}
        </h2>
      );
    case "strong":
    case "em":
    case "del":
    case "blockquote":
      return createElement(token.type, null, all(token.tokens));
    case "br":
    case "hr":
      return createElement(token.type);
    case "codespan":
      return <code>{token.text}</code>;
    case "code":
      return <CodeBlock code={token.text} language={token.lang?.split(/\s/)[0]} />;
    case "checkbox":
      return token.checked ? "☑ " : "☐ ";
    case "list":
      return createElement(
        token.ordered ? "ol" : "ul",
        { start: token.start || undefined, dir: "auto" },
        all(token.items),
      );
    case "list_item":
      return <li className={token.task ? "task" : undefined}>{all(token.tokens)}</li>;
    case "table":
      return table(token);
    case "link": {
      const href = token.autolink ? token.href : decode(token.href);
      if (!isSafeLink(href)) return token.raw;
      return (
        <a href={href} title={href} target="_blank" rel="noopener noreferrer">
          {token.autolink ? token.text : all(token.tokens)}
        </a>
      );
    }
    case "html":
      if (token.block) return <p className="verbatim">{token.raw.trim()}</p>;
      // The only way to break a line inside a table cell.
      return /^<br ?\/?>$/i.test(token.raw) ? <br /> : token.raw;
    case "space":
    case "def":
      return null;
    default:
      return token.raw;
  }
}

function table({ header, rows }: Tokens.Table): ReactNode {
  const row = (cells: Tokens.TableCell[]): ReactNode =>
    createElement(
      "tr",
      null,
      ...cells.map((cell) => createElement(cell.header ? "th" : "td", { className: cell.align }, all(cell.tokens))),
    );
  return (
    <Scroller className="frame">
      <table>
        <thead>{row(header)}</thead>
        {createElement("tbody", null, ...rows.map(row))}
      </table>
    </Scroller>
  );
}

function CodeBlock({ code, language }: { code: string; language?: string }): ReactNode {
  const t = useText();
  return (
    <div className="code frame" dir="ltr">
      <div className="bar">
        <span className="grow">{language || t("code")}</span>
        <CopyButton value={code} label={t("copyCode")} />
      </div>
      <Scroller>
        <pre>{code}</pre>
      </Scroller>
    </div>
  );
}

/** While an answer streams, only its last block changes, unless a link's definition arrives. */
const Block = memo(
  ({ token }: { token: Token; links: string }) => one(token as MarkedToken),
  (before, after) => before.token.raw === after.token.raw && before.links === after.links,
);

export const Markdown = memo(function Markdown({ text }: { text: string }): ReactNode {
  const tokens = Lexer.lex(text, { gfm: true, breaks: true });
  const links = JSON.stringify(tokens.links);
  const blocks = tokens.map((token) => createElement(Block, { token, links }));
  return createElement("div", { className: "markdown" }, ...blocks);
});

/** Draws Markdown as the chat does, anywhere in a page. */
export function AgentMarkdown({ text, className }: { text: string; className?: string }): ReactNode {
  return (
    <Isolated layout="block" className={className}>
      <Guard>
        <Markdown text={text} />
      </Guard>
    </Isolated>
  );
}
