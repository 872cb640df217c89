package io.github.ticketd;

import java.math.BigDecimal;
import java.util.ArrayList;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Collectors;

/** Reads and writes JSON, as maps, lists, strings, numbers, booleans and null. The JDK has nothing for it. */
final class Json {
    private static final int MAX_DEPTH = 32;
    private static final Pattern LITERAL =
            Pattern.compile("true|false|null|-?(?:0|[1-9][0-9]{0,63})(?:\\.[0-9]{1,64})?(?:[eE][-+]?[0-9]{1,3})?");

    private final String text;
    private int position;

    private Json(String text) {
        this.text = text;
    }

    /** Returns the value of a text, in which a number is a BigDecimal, or throws IllegalArgumentException. */
    static Object parse(String text) {
        Json json = new Json(text);
        Object value = json.readValue(0);
        json.skipSpace();
        if (json.position < text.length()) {
            throw json.malformed();
        }
        return value;
    }

    static String write(Object value) {
        if (value instanceof Map<?, ?> map) {
            return map.entrySet().stream()
                    .map(field -> write(field.getKey()) + ":" + write(field.getValue()))
                    .collect(Collectors.joining(",", "{", "}"));
        }
        if (value instanceof List<?> list) {
            return list.stream().map(Json::write).collect(Collectors.joining(",", "[", "]"));
        }
        return value instanceof String string ? quote(string) : String.valueOf(value);
    }

    private static String quote(String string) {
        StringBuilder quoted = new StringBuilder("\"");
        for (char c : string.toCharArray()) {
            if (c == '"' || c == '\\' || c < ' ') {
                quoted.append("\\u").append(HexFormat.of().toHexDigits(c));
            } else {
                quoted.append(c);
            }
        }
        return quoted.append('"').toString();
    }

    private Object readValue(int depth) {
        if (depth > MAX_DEPTH) {
            throw malformed();
        }
        if (accept('"')) {
            return readString();
        }
        if (accept('{')) {
            Map<String, Object> map = new LinkedHashMap<>();
            readItems('}', () -> {
                expect('"');
                String name = readString();
                expect(':');
                map.put(name, readValue(depth + 1));
            });
            return map;
        }
        if (accept('[')) {
            List<Object> list = new ArrayList<>();
            readItems(']', () -> list.add(readValue(depth + 1)));
            return list;
        }
        return readLiteral();
    }

    private void readItems(char end, Runnable readItem) {
        if (accept(end)) {
            return;
        }
        do {
            readItem.run();
        } while (accept(','));
        expect(end);
    }

    private Object readLiteral() {
        Matcher literal = LITERAL.matcher(text).region(position, text.length());
        if (!literal.lookingAt()) {
            throw malformed();
        }
        position = literal.end();
        return switch (literal.group()) {
            case "true" -> Boolean.TRUE;
            case "false" -> Boolean.FALSE;
            case "null" -> null;
            default -> new BigDecimal(literal.group());
        };
    }

    /** Reads the rest of a string, whose opening quote has been read. */
    private String readString() {
        StringBuilder string = new StringBuilder();
        for (char c = readChar(); c != '"'; c = readChar()) {
            string.append(c == '\\' ? readEscape() : c);
        }
        return string.toString();
    }

    private char readEscape() {
        char escape = readChar();
        return switch (escape) {
            case '"', '\\', '/' -> escape;
            case 'b' -> '\b';
            case 'f' -> '\f';
            case 'n' -> '\n';
            case 'r' -> '\r';
            case 't' -> '\t';
            case 'u' -> (char) HexFormat.fromHexDigits(new String(new char[] {readChar(), readChar(), readChar(), readChar()}));
            default -> throw malformed();
        };
    }

    private char readChar() {
        if (position == text.length()) {
            throw malformed();
        }
        return text.charAt(position++);
    }

    /** Moves past the next character that is no space, if it is the wanted one. */
    private boolean accept(char wanted) {
        skipSpace();
        boolean found = position < text.length() && text.charAt(position) == wanted;
        if (found) {
            position++;
        }
        return found;
    }

    private void expect(char wanted) {
        if (!accept(wanted)) {
            throw malformed();
        }
    }

    private void skipSpace() {
        while (position < text.length() && " \t\r\n".indexOf(text.charAt(position)) >= 0) {
            position++;
        }
    }

    private IllegalArgumentException malformed() {
        return new IllegalArgumentException("malformed JSON at character " + position);
    }
}
