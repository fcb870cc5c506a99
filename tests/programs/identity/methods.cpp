// Calls through each kind of thunk, and constructors and destructors with several variants. With
// LIBRARY it has only the methods, and with CALLER only their calls.
#include <cstdio>

struct Widget {
    virtual ~Widget();
    long x = 1;
};

struct Listener {
    virtual ~Listener();
    virtual int on_event(int code) = 0;
    virtual int repaint(int times) = 0;
    virtual int descend(int depth) = 0;
    virtual Listener *self() = 0;
    long heard = 2;
};

struct Button : Widget, Listener {
    Button();
    ~Button() override;
    int on_event(int code) override;
    int repaint(int times) override;
    int descend(int depth) override;
    Button *self() override;
    long clicks = 3;
};

struct Stream {
    virtual ~Stream();
    virtual int put(int byte) = 0;
    long position = 4;
};

struct File : virtual Stream {
    File();
    ~File() override;
    int put(int byte) override;
    long descriptor = 5;
};

#ifndef CALLER
Widget::~Widget() = default;
Listener::~Listener() = default;
Stream::~Stream() = default;

Button::Button() = default;

Button::~Button()
{
    printf("%ld\n", clicks);
}

int Button::on_event(int code)
{
    return printf("%ld\n", clicks + code) + 1;
}

__attribute__((noinline)) int Button::repaint(int times)
{
    return printf("%ld\n", clicks * times) + 2;
}

int Button::descend(int depth)
{
    Listener *volatile next = this;
    return depth ? next->descend(depth - 1) + 1 : printf("%ld\n", clicks);
}

Button *Button::self()
{
    printf("%ld\n", clicks + 1);
    return this;
}

File::File()
{
    printf("%ld\n", descriptor + 1);
}

File::~File()
{
    printf("%ld\n", descriptor);
}

int File::put(int byte)
{
    return byte + static_cast<int>(descriptor);
}
#endif

#ifndef LIBRARY
int main()
{
    Button *volatile button = new Button;
    Listener *volatile listener = button;
    int sum = listener->on_event(4);
    sum += button->on_event(1);
    sum += listener->repaint(5);
    sum += button->repaint(2);
    sum += listener->descend(1);
    sum += listener->self() == listener;
    sum += button->self() == button;
    File *volatile file = new File;
    Stream *volatile stream = file;
    sum += stream->put(6);
    sum += file->put(3);
    printf("button %p file %p sum %d\n", static_cast<void *>(button), static_cast<void *>(file),
           sum);
    delete listener;
    delete stream;
    Widget *volatile other = new Button;
    delete other;
    return 0;
}
#endif
