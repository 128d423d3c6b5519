const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 1 });

/** 950, 9,500, 95K. */
export const count = (number: number): string =>
  number < 10_000 ? number.toLocaleString("en") : compact.format(number);

export function duration(milliseconds: number): string {
  const seconds = milliseconds / 1000;
  if (seconds < 1) return `${Math.round(milliseconds)} ms`;
  if (seconds < 60) return `${seconds.toFixed(1)} s`;
  return seconds < 3600 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

/** Gives a capital to a message or a name from the server, unless it starts with something like an address or an id. */
export const sentence = (text: string): string => text.replace(/^[a-z](?=[a-z']*([ ,;:]|$))/, (it) => it.toUpperCase());
