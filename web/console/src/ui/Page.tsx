import { createContext, type ReactNode, use, useEffect, useId } from "react";
import { AgentToggleButton, setClientAppState } from "switchboard-agent/client";
import { Link } from "wouter";
import logo from "../shell/logo.svg";

export const HasAgent = createContext(false);

interface PageProps {
  title: string;
  description?: ReactNode;
  /** Buttons, at the end of the header. */
  actions?: ReactNode;
  /** The list that this page is an item of. */
  parent?: { title: string; href: string };
  /** What the agent in the sidebar is told of this page, beside its title and address. Keep it small, and no secrets. */
  screen?: object;
  /** `narrow` suits forms. `fill` gives the children all the room, and no scrolling. */
  layout?: "narrow" | "fill";
  children: ReactNode;
}

/** The frame of every page. */
export function Page({ title, description, actions, parent, screen, layout, children }: PageProps): ReactNode {
  useEffect(() => setClientAppState("navigation", { view: parent?.title ?? title, ...screen }));
  return (
    <main className="page" tabIndex={-1}>
      <title>{`${title} · Switchboard`}</title>
      <header>
        {parent && <Link href={parent.href}>{parent.title}</Link>}
        <h1 className="clip">{title}</h1>
        <div className="row">
          {actions}
          {use(HasAgent) && <AgentToggleButton />}
        </div>
      </header>
      <div className="page-body" data-layout={layout} tabIndex={layout === "fill" ? undefined : 0}>
        {description && <p className="muted">{description}</p>}
        {children}
      </div>
    </main>
  );
}

interface SectionProps {
  title: string;
  description?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

/** A titled part of a page. Put a `Table` in it, or a `<div className="panel">`. */
export function Section({ title, description, actions, children }: SectionProps): ReactNode {
  const id = useId();
  return (
    <section className="section" aria-labelledby={id}>
      <header>
        <div className="grow">
          <h2 id={id}>{title}</h2>
          {description && <p className="muted">{description}</p>}
        </div>
        {actions}
      </header>
      {children}
    </section>
  );
}

/** The frame of a page with no navigation, such as sign-in. */
export function Card(props: Omit<SectionProps, "actions"> & { footer?: ReactNode }): ReactNode {
  return (
    <main className="card-page">
      <title>{props.title}</title>
      <header>
        <img src={logo} alt="" />
        <h1>{props.title}</h1>
        {props.description && <p className="muted">{props.description}</p>}
      </header>
      <div className="panel stack">{props.children}</div>
      {props.footer && <p className="muted small">{props.footer}</p>}
    </main>
  );
}
