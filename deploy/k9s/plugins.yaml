# Keys for k9s: Shift-Y runs `why` on the selected object, and Shift-Q runs `impact`. Neither changes anything.
# Copy this to the "Plugins" path that `k9s info` prints, or add its entries to the file that is there.
#
# k9s pastes its variables into arguments as text. So each is an argument of its own, and the script names none of them.
plugins:
  graceguard-why:
    shortCut: Shift-Y
    description: Why stuck
    scopes: [all]
    command: sh
    background: false
    args:
      - -c
      - &script |
        verb=$1 type=$2${3:+.$3} object=$4 ns=$5 file=$7
        set -- "$type/$object" --context "$6"
        # An object that is in no namespace has none, or "-".
        [ "${ns#-}" = "" ] || set -- "$@" --namespace "$ns"
        # k9s gives its --kubeconfig if it has one, and else the variable, which can be a list.
        [ "$file" = "$(printenv KUBECONFIG)" ] || set -- "$@" --kubeconfig "$file"
        clear
        case $object in true | false) echo "k9s turns names such as t and f into true and false. Check the name below." ;; esac
        kubectl graceguard "$verb" "$@"
        printf '\nPress Enter to go back to k9s. '
        read -r _ || true
      - sh
      - why
      - $RESOURCE_NAME
      - $RESOURCE_GROUP
      - $NAME
      - $NAMESPACE
      - $CONTEXT
      - $KUBECONFIG
  graceguard-impact:
    shortCut: Shift-Q
    description: Delete impact
    scopes: [all]
    command: sh
    background: false
    args: [-c, *script, sh, impact, $RESOURCE_NAME, $RESOURCE_GROUP, $NAME, $NAMESPACE, $CONTEXT, $KUBECONFIG]
