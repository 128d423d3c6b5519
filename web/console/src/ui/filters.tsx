import { Search as SearchIcon } from "lucide-react";
import { type ReactNode, useEffect, useRef } from "react";
import { useParam } from "./address.ts";
import { type Option, Options } from "./Form.tsx";

const TYPING_PAUSE_MS = 200;

/** A row of `Search` and `Filter`. Each keeps its value in the address; read it with `useParam(name)`. */
export function Filters({ children }: { children: ReactNode }): ReactNode {
  return <div className="filters">{children}</div>;
}

export function Search({ name = "q", label }: { name?: string; label: string }): ReactNode {
  const [value = "", setValue] = useParam(name);
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef<number>(undefined);
  useEffect(() => () => clearTimeout(timer.current), []);
  useEffect(() => {
    if (input.current && input.current !== document.activeElement) input.current.value = value;
  }, [value]);
  const change = (text: string): void => {
    clearTimeout(timer.current);
    timer.current = setTimeout(setValue, TYPING_PAUSE_MS, text.trim());
  };
  return (
    <div className="search">
      <SearchIcon />
      <input
        ref={input}
        type="search"
        aria-label={label}
        placeholder={label}
        onChange={({ target }) => change(target.value)}
      />
    </div>
  );
}

interface FilterProps {
  name: string;
  label: string;
  /** What no choice is called, such as "Any status". */
  any: string;
  options: readonly Option[];
}

export function Filter({ name, label, any, options }: FilterProps): ReactNode {
  const [value = "", setValue] = useParam(name);
  // A shared address may name something that the options do not.
  const isListed = !value || options.some((option) => (typeof option === "string" ? option : option[0]) === value);
  return (
    <select aria-label={label} value={value} onChange={({ target }) => setValue(target.value)}>
      <Options options={[["", any], ...options, ...(isListed ? [] : [value])]} />
    </select>
  );
}

interface TabsProps {
  name?: string;
  tabs: [value: string, label: string][];
  /** The tab for which `useParam(name)` gives nothing. Default: the first. */
  usual?: string;
}

/** Switches between views. */
export function Tabs({ name = "tab", tabs, usual = tabs[0]?.[0] }: TabsProps): ReactNode {
  const [chosen = usual, choose] = useParam(name);
  return (
    <div className="tabs">
      {tabs.map(([value, label]) => (
        <button
          key={value}
          type="button"
          aria-pressed={chosen === value}
          onClick={() => choose(value === usual ? undefined : value)}
        >
          {label}
        </button>
      ))}
    </div>
  );
}
