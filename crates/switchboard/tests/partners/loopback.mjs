// Makes a server that would listen on every interface listen on a free loopback port, and says which.

import { Server } from "node:net";

const { listen } = Server.prototype;
Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log(`listening on http://127.0.0.1:${this.address().port}`));
};
