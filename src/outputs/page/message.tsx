import type { JSX, RefObject } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { printable } from "../../core/text.js";
import type { Cause } from "../../report/schema.js";

/** Outside text. If it is long, its first lines are shown, with buttons to see all of it and to copy it. */
export function Message({ text }: { text: string | undefined }): JSX.Element | null {
  const element = useRef<HTMLParagraphElement>(null);
  const [clipped, setClipped] = useState(false);
  const [open, setOpen] = useState(false);
  useLayoutEffect(() => {
    const shown = element.current;
    if (!shown) return;
    const observer = new ResizeObserver(() => setClipped(shown.scrollHeight > shown.clientHeight + 1));
    observer.observe(shown);
    return () => observer.disconnect();
  }, [text]);
  if (!text) return null;
  return (
    <>
      <p ref={element} class={open ? "message" : "message brief"}>
        {text}
      </p>
      {(clipped || open) && (
        <p class="tools">
          <button type="button" aria-expanded={open} onClick={() => setOpen(!open)}>
            {open ? "Show less" : "Show all"}
          </button>
          <Copy text={text} shownIn={element} />
        </p>
      )}
    </>
  );
}

/** The clipboard holds one text, so only the button that was pressed last says "Copied". */
let resetLastCopy = (): void => {};

function Copy({ text, shownIn }: { text: string; shownIn: RefObject<HTMLElement | null> }): JSX.Element {
  const [copied, setCopied] = useState<string>();
  const copy = async (): Promise<void> => {
    resetLastCopy();
    resetLastCopy = () => setCopied(undefined);
    try {
      await navigator.clipboard.writeText(text);
      setCopied(text);
    } catch {
      // A page served over plain HTTP has no clipboard API.
      getSelection()?.selectAllChildren(shownIn.current as Node);
      if (document.execCommand("copy")) setCopied(text);
    }
  };
  return (
    <button type="button" onClick={copy}>
      {copied === text ? "Copied" : "Copy"}
    </button>
  );
}

/** A command to paste. What is copied is what is seen, so it holds no control character. */
export function Command({ label, text }: { label: string; text: string }): JSX.Element {
  const element = useRef<HTMLElement>(null);
  return (
    <p class="command tools">
      <span>{label}</span>
      <code ref={element}>{printable(text)}</code>
      <Copy text={printable(text)} shownIn={element} />
    </p>
  );
}

/** Where in the cluster a cause was found, and the container's last lines. */
export function Evidence({ cause }: { cause: Cause | undefined }): JSX.Element {
  const place = [cause?.object, cause?.container && `container ${cause.container}`].filter(Boolean).join(", ");
  return (
    <>
      {place && <p class="place">{place}</p>}
      {!!cause?.logs?.length && (
        <div class="logs">
          <Message text={cause.logs.join("\n")} />
        </div>
      )}
    </>
  );
}
