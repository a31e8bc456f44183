// A model's text may come from any web page or file, so it must not run or fetch anything.
// Raw HTML is shown as text, which is the renderer's default.
import { MarkdownTextPrimitive } from "@assistant-ui/react-markdown";
import type { ComponentProps, ReactNode } from "react";
import remarkGfm from "remark-gfm";

const PLUGINS = [remarkGfm];
const COMPONENTS = { a: Link, img: Image };

export function Markdown(): ReactNode {
  return (
    <MarkdownTextPrimitive
      className="markdown"
      remarkPlugins={PLUGINS}
      components={COMPONENTS}
      smooth={false}
    />
  );
}

function Link({ href, children }: ComponentProps<"a">): ReactNode {
  if (!href || !/^(https?:\/\/|mailto:)/i.test(href)) return children;
  return (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

/** Fetching an image would send its address, and whatever a model put in that, to any host. */
function Image({ src, alt }: ComponentProps<"img">): ReactNode {
  return <Link href={src}>{`[image: ${alt || src}]`}</Link>;
}
