/** Questions to start a chat with. */
export function useSuggestions(): string[] {
  return ["What can you help me with?"];
}
