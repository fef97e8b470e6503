import { commands, PluginError } from "cas-sdk";
import * as workspaces from "cas-sdk/workspaces";

export const command = commands({
  "my-plugin"({ text }) {
    if (text) return text.toUpperCase();
    const tab = workspaces.active();
    if (!tab) throw PluginError.invalid("no tab is open");
    return workspaces.read(tab.id).toUpperCase();
  },
});
