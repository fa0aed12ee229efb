import { quoted } from "../../core/text.js";

/** A program to stand in for. */
export interface Program {
  name: string;
  /** Its flags that take the next argument. */
  valued: Iterable<string>;
  /**
   * The calls that go straight to the real program. Each is a shell pattern for the start of its operands and then its
   * flags, with a space after each word: `get `, or `create *--dry-run=client `.
   */
  straight: readonly string[];
}

export interface Paths {
  folder: string;
  socket: string;
  relay: string;
  /** The real program, as the PATH had it at the start. */
  real: string;
}

/** These would change the relay's Node, so they are handed to it as arguments. */
const NODE_VARIABLES = ["NODE_OPTIONS", "NODE_EXTRA_CA_CERTS", "NODE_DEBUG", "NODE_V8_COVERAGE", "NODE_CHANNEL_FD"];

/**
 * The text of a stand-in. It uses only what `sh` has built in, so that a call which goes straight costs about a
 * millisecond. It takes its folder off the PATH, so a real program that is itself a wrapper cannot come back to it.
 */
export function scriptFor({ name, valued, straight }: Program, { folder, socket, relay, real }: Paths): string {
  const [node, direct] = [quoted(process.execPath), 'exec "$_kp_real" "$@"'];
  return `#!/bin/sh
# kube-progress put this in front of ${name}, to see what a script deploys. It can be deleted once that script has ended.
_kp_rest=$PATH: _kp_path= _kp_real= _kp_behind= _kp_skip= _kp_operands= _kp_flags= _kp_open= _kp_ignored=
while [ -n "$_kp_rest" ]; do
  _kp_it=\${_kp_rest%%:*} _kp_rest=\${_kp_rest#*:}
  if [ "$_kp_it" -ef ${quoted(folder)} ]; then _kp_behind=1; continue; fi
  _kp_path=$_kp_path$_kp_it: _kp_it=\${_kp_it:-.}/${name}
  [ -n "$_kp_behind" ] && [ -z "$_kp_real" ] && [ -f "$_kp_it" ] && [ -x "$_kp_it" ] && ! [ "$_kp_it" -ef "$0" ] && _kp_real=$_kp_it
done
PATH=\${_kp_path%:}
[ -n "$_kp_real" ] || _kp_real=${quoted(real)}
[ -S ${quoted(socket)} ] && [ -r ${quoted(relay)} ] && [ -x ${node} ] || ${direct}

for _kp_it do
  if [ -n "$_kp_skip" ]; then _kp_skip=; continue; fi
  case $_kp_it in
    --) break ;;
    -h|--help) ${direct} ;;
    ${[...valued].join("|")}) _kp_skip=1 ;;
    -*) _kp_flags="$_kp_flags$_kp_it " ;;
    *) _kp_operands="$_kp_operands$_kp_it " ;;
  esac
done
case $_kp_operands$_kp_flags in
  ${straight.map((it) => `${it.replaceAll(" ", "\\ ")}*`).join("|")}) ${direct} ;;
esac

for _kp_it in /dev/fd/*; do
  [ -e "$_kp_it" ] && ! [ "$_kp_it" -ef "$0" ] && _kp_open="$_kp_open \${_kp_it##*/}"
done
[ -r /proc/self/status ] && while read -r _kp_it _kp_ignored && [ "$_kp_it" != SigIgn: ]; do :; done </proc/self/status
set -- ${NODE_VARIABLES.map((it) => `\${${it}+"${it}=$${it}"}`).join(" ")} -- "$_kp_real" "$@"
unset ${NODE_VARIABLES.join(" ")}
exec ${node} ${quoted(relay)} ${quoted(socket)} "$_kp_open" "$_kp_ignored" "$@"
`;
}
