package io.github.ticketd;

import java.math.BigDecimal;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** A JSON object. Reading a field that is missing, or of another type, throws IllegalArgumentException. */
record Fields(Map<?, ?> values) {
    static Fields parse(String json) {
        return new Fields(cast(Map.class, "the reply", Json.parse(json)));
    }

    /** Takes names and values in turn, and leaves out each value that is null. */
    static Fields of(Object... namesAndValues) {
        Map<Object, Object> values = new LinkedHashMap<>();
        for (int i = 0; i < namesAndValues.length; i += 2) {
            if (namesAndValues[i + 1] != null) {
                values.put(namesAndValues[i], namesAndValues[i + 1]);
            }
        }
        return new Fields(values);
    }

    boolean has(String name) {
        return values.get(name) != null;
    }

    String text(String name) {
        return cast(String.class, name, values.get(name));
    }

    String textOrNull(String name) {
        return has(name) ? text(name) : null;
    }

    /** Reads an integer, which the API writes as a string if it may be past 2^53. */
    long integer(String name) {
        return Long.parseLong(cast(Object.class, name, values.get(name)).toString());
    }

    long integer(String name, long ifMissing) {
        return has(name) ? integer(name) : ifMissing;
    }

    /** Reads a count that may be 2^63, which is one more than a long holds and is rounded down. */
    long count(String name) {
        return new BigDecimal(text(name)).min(BigDecimal.valueOf(Long.MAX_VALUE)).longValue();
    }

    /** Reads a boolean that is false if it is missing. */
    boolean flag(String name) {
        return has(name) && cast(Boolean.class, name, values.get(name));
    }

    /** Reads a list that must hold so many strings. */
    List<String> texts(String name, int count) {
        List<?> list = cast(List.class, name, values.get(name));
        if (list.size() != count) {
            throw new IllegalArgumentException("it has " + list.size() + " " + name + ", not " + count);
        }
        return list.stream().map(item -> cast(String.class, name, item)).toList();
    }

    List<Fields> objects(String name) {
        List<?> list = cast(List.class, name, values.get(name));
        return list.stream().map(item -> new Fields(cast(Map.class, name, item))).toList();
    }

    private static <T> T cast(Class<T> type, String name, Object value) {
        if (!type.isInstance(value)) {
            throw new IllegalArgumentException(name + " is missing or of the wrong type");
        }
        return type.cast(value);
    }
}
