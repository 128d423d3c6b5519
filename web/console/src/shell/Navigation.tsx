import { LogOut, Menu, Monitor, Moon, Sun } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import { changeSession, useMe } from "../auth/session.ts";
import type { PageEntry } from "../pages.ts";
import { Avatar, Button } from "../ui/index.ts";
import { useSignal } from "../ui/signal.ts";
import logo from "./logo.svg";
import { applyTheme, theme } from "./theme.ts";

const GROUPS = [undefined, "Workspace", "Settings"] as const;

export function Navigation({ pages, current }: { pages: PageEntry[]; current?: PageEntry }): ReactNode {
  const me = useMe();
  const [isOpen, setOpen] = useState(false);
  const link = (page: PageEntry): ReactNode =>
    page.icon && (
      <Link
        key={page.path}
        href={page.path.split("/:")[0] ?? "/"}
        aria-current={page === current ? "page" : undefined}
        onClick={() => setOpen(false)}
      >
        <page.icon />
        {page.title}
      </Link>
    );
  return (
    <nav className="navigation" aria-label="Console" data-open={isOpen}>
      <div className="brand">
        <img src={logo} alt="" />
        <span className="grow">Switchboard</span>
        <Button icon={Menu} label="Menu" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)} />
      </div>
      <div className="links">
        {GROUPS.map((group) => {
          const members = pages.filter((page) => page.icon && page.group === group);
          return [group && members.length > 0 && <p key={group}>{group}</p>, ...members.map(link)];
        })}
      </div>
      <div className="me">
        <Link href="/account" title="Your account" onClick={() => setOpen(false)}>
          <Avatar email={me.email} />
          <span className="clip">{me.email}</span>
        </Link>
        <ThemeButton />
        <Button icon={LogOut} label="Sign out" onClick={() => changeSession("/auth/logout")} />
      </div>
    </nav>
  );
}

function ThemeButton(): ReactNode {
  const current = useSignal(theme);
  const [icon, next] = current === "light" ? [Sun, "dark"] : current === "dark" ? [Moon, "system"] : [Monitor, "light"];
  return <Button icon={icon} label={`Theme: ${current}`} onClick={() => applyTheme(next)} />;
}
