// A host made of the official bridge. The test gives it `window.server`, which speaks to the real MCP endpoint.
import { AppBridge, PostMessageTransport } from "@modelcontextprotocol/ext-apps/app-bridge";

window.heard = [];

window.show = async ({ url, input, result, theme }) => {
  const frame = document.body.appendChild(document.createElement("iframe"));
  Object.assign(frame, { title: "View", sandbox: "allow-scripts allow-same-origin", style: "width:640px;border:0" });
  document.documentElement.style.colorScheme = theme;
  const capabilities = { openLinks: {}, serverTools: {}, message: { text: {} }, updateModelContext: { text: {} } };
  const bridge = new AppBridge(null, { name: "Host", version: "1" }, capabilities, { hostContext: { theme } });
  const hear = (params) => Promise.resolve(window.heard.push(params) && {});
  bridge.onmessage = hear;
  bridge.onupdatemodelcontext = hear;
  bridge.onopenlink = hear;
  bridge.oncalltool = (params) => window.server(params);
  bridge.onsizechange = ({ height }) => frame.style.setProperty("height", `${height}px`);
  bridge.oninitialized = async () => {
    await bridge.sendToolInput({ arguments: input });
    await bridge.sendToolResult(result);
  };
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.src = url;
};
