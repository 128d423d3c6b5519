export const PLATFORMS: [name: string, title: string][] = [
  ["slack", "Slack"],
  ["email", "Email"],
  ["telegram", "Telegram"],
  ["whatsapp", "WhatsApp"],
];

export const titleOf = (platform: string): string => PLATFORMS.find(([name]) => name === platform)?.[1] ?? platform;
