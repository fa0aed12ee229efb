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
  passThrough: readonly string[];
}

/** The shell that runs the stand-ins. */
export interface Shell {
  /** The program, and its option if it has one. */
  words: string[];
  /** What `ulimit -a` says there, under which Node is known to start. */
  limits: string;
}

/** Defines `_kp_exec` for BusyBox's shell, whose own `exec` drops a variable with a name such as `a-b`. */
export const EXEC_WITH_ALL_VARIABLES = `_kp_exec() {
  [ -r /proc/self/environ ] && while IFS= read -r -d '' _kp_it; do
    case \${_kp_it%%=*} in "$_kp_it") ;; *[!A-Za-z0-9_]*|[0-9]*) set -- "$_kp_it" "$@" ;; esac
  done </proc/self/environ
  exec /usr/bin/env -- "$@"
}`;

/**
 * The text of a stand-in for the program at `real`. It belongs to no run: it is reached through a link that is on the
 * script's PATH, and the run's socket lies beside that link. With no socket, it only runs the real program.
 *
 * A call that goes straight uses only what the shell has built in, and costs about two milliseconds. The link is taken
 * off the PATH, so a real program that is itself a wrapper cannot come back here. The relay is told of the call
 * through a pipe, and gets none of the script's variables, since dozens of them change how Node starts.
 */
export function scriptFor({ name, valued, passThrough }: Program, real: string, { words, limits }: Shell): string {
  const { LD_LIBRARY_PATH } = process.env;
  const variables = LD_LIBRARY_PATH ? [`LD_LIBRARY_PATH=${LD_LIBRARY_PATH}`] : [];
  // The link in its environment shows the wrapper that a call is on its way, while Node is still starting.
  const node = `/usr/bin/env -i "_kp_link=$_kp_link" ${[...variables, process.execPath].map(quoted).join(" ")}`;
  const direct = `${words.length > 1 ? "exec" : "_kp_exec"} "$_kp_real" "$@"`;
  return `#!${words.join(" ")}
# kube-progress put this in front of ${name}, to see what a script deploys. Once that run is over, it only starts ${name}.
${words.length > 1 ? "set +p" : EXEC_WITH_ALL_VARIABLES}
_kp_rest=$PATH: _kp_link=\${0%/*} _kp_path= _kp_real= _kp_behind= _kp_skip= _kp_operands= _kp_flags= _kp_open=
while [ -n "$_kp_rest" ]; do
  _kp_it=\${_kp_rest%%:*} _kp_rest=\${_kp_rest#*:}
  if [ "$_kp_it/${name}" -ef "$0" ]; then
    _kp_behind=1
    [ -f "$_kp_it/${RELAY}" ] && _kp_link=$_kp_it && continue
  elif [ -n "$_kp_behind" ] && [ -z "$_kp_real" ] && [ -f "\${_kp_it:-.}/${name}" ] && [ -x "\${_kp_it:-.}/${name}" ]; then
    _kp_real=\${_kp_it:-.}/${name}
  fi
  _kp_path=$_kp_path$_kp_it:
done
PATH=\${_kp_path%:}
[ -n "$_kp_real" ] || _kp_real=${quoted(real)}
[ -S "$_kp_link${SOCKET}" ] && [ -r "$_kp_link/${RELAY}" ] && [ -x ${quoted(process.execPath)} ] || ${direct}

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
  ${passThrough.map((it) => `${it.replaceAll(" ", "\\ ")}*`).join("|")}) ${direct} ;;
esac

# Under limits of the script's own, such as ulimit -v, Node may be unable to start, or hang for want of a thread.
[ "$(ulimit -a)" = ${quoted(limits)} ] ||
  { (
    ulimit -c 0
    ${node} -e 'child_process.execSync(":")' & _kp_it=$!
    { command -p sleep 3; kill -9 $_kp_it; } &
    wait $_kp_it; _kp_it=$?
    kill -9 $!; exit $_kp_it
  ); } </dev/null >/dev/null 2>&1 || ${direct}

for _kp_it in /dev/fd/*; do
  [ -e "$_kp_it" ] && ! [ "$_kp_it" -ef "$0" ] && _kp_open="$_kp_open \${_kp_it##*/}"
done
${words.length > 1 ? "set +o posix" : ""}
exec ${node} "$_kp_link/${RELAY}" "$_kp_link${SOCKET}" <(
  printf '%s\\0' "$_kp_open" "$PATH" $# "$_kp_real" "$@"
  ulimit -Sn; ulimit -Hn
  if [ -r /proc/self/environ ]; then
    { command -p cat /proc/self/status; printf '\\0'; command -p cat; :; } </proc/self/environ
  else
    printf '\\0'; /usr/bin/env -0
  fi
) ${words.map(quoted).join(" ")}
`;
}

/** The relay's name in the stand-ins' folder, and what is added to a run's link to name its socket. */
export const RELAY = ".relay.cjs";
export const SOCKET = ".socket";
